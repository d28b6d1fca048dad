declare const API: unique symbol;

/** Names something that a rule can ask for with `Reader.use`, and carries its type. */
export interface Service<Api> {
  readonly name: string;
  readonly privileged?: true;
  readonly [API]?: Api;
}

/** One that the engine itself gives to every rule. */
export function engineService<Api>(name: string): Service<Api> {
  return { name };
}

/**
 * One that asks a server outside the fleet. An offline plan has no such services. Nothing notices a later change to an
 * answer, so a rule that polls sets a `wakeAt`.
 */
export function remoteService<Api>(name: string): Service<Api | undefined> {
  return { name };
}

/** A remote service that reads secrets with fairlead's own identity. No plan has it, since a plan's rules are not in force. */
export function privilegedService<Api>(name: string): Service<Api | undefined> {
  return { name, privileged: true };
}

export function forPlans(providers: Provider[]): Provider[] {
  return providers.filter(({ service }) => !service.privileged);
}

export interface Provider {
  service: Service<unknown>;
  /** Called for each use. The signal ends the decision or the render. */
  open(signal: AbortSignal): unknown;
}

export function provide<Api>(service: Service<Api | undefined>, open: (signal: AbortSignal) => Api): Provider {
  return { service, open };
}
