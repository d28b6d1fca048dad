/** How the processes on one store divide the work that no queue hands out. */
export interface Replicas {
  /** Whether this process does the work of that name. Two processes may both think so while a third comes or goes. */
  owns(name: string): boolean;
  /** Changes whenever `owns` may answer differently. */
  readonly division: string;
}

/** For a process that does all of the work, whether or not others do it too. */
export const UNDIVIDED: Replicas = { owns: () => true, division: "" };
