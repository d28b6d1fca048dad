import { canonicalJson, type JsonObject, objectAt, textAt } from "../../shared/model/json.ts";
import { annotationsOf, refOf } from "../../shared/model/objects.ts";
import type { NewRow } from "../../shared/model/store.ts";
import type { Write } from "../destinations/memory.ts";
import { GENERATED } from "./automation/generated.ts";
import { type Facts, FIXED, LEVELS, PLANTED } from "./facts.ts";
import { minorIn, writtenIn } from "./images.ts";
import { clusterBehind, isPatched, placeOf } from "./model.ts";
import { INJECTED } from "./process.ts";
import type { Timeline } from "./timeline.ts";
import type { World } from "./world.ts";

const SPELLINGS = [PLANTED, GENERATED].flatMap((text) => [text, btoa(text)]);

/** The promises that must hold at every step. */
export class Monitor {
  /** The `uid` of each object that fairlead created or adopted. */
  readonly ours = new Set<string>();
  /** When each cluster got its bootstrap Jobs. */
  readonly jobs: Record<string, number[]> = {};
  /** How often each workload has been restarted, and which revision of its source its pods then read. */
  readonly restarts: Record<string, { count: number; revision: number }> = {};
  readonly #time: Timeline;
  readonly #facts: Facts;
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
    this.#time = world.time;
    this.#facts = world.facts;
  }

  shown(where: string, text: string | Buffer): void {
    if (SPELLINGS.some((spelling) => text.includes(spelling)))
      this.#time.fail(`secrecy: ${where} holds a Secret value`);
  }

  stored({ partition, id, tag, value }: NewRow): void {
    this.shown("a key of the store", `${partition} ${id} ${tag}`);
    this.shown("a stored row", Buffer.from(value.buffer, value.byteOffset, value.length));
  }

  logged(who: string, fields: Record<string, unknown>, message: string): void {
    const line = `${message} ${JSON.stringify(fields)}`;
    this.#time.note(who, () => `log: ${line}`);
    this.shown("a log line", line);
    const putOff =
      /^\w+ was put off|^sweep failed/.test(message) &&
      !line.includes(INJECTED) &&
      !line.includes("no catalog has been");
    if (putOff || line.includes('"code":"Internal"')) this.#time.fail(`error: the engine itself failed: ${line}`);
  }

  wrote(place: string, { before, after }: Write): void {
    const time = this.#time;
    const object = before ?? after ?? {};
    const uid = textAt(object, "metadata", "uid");
    time.count(`${before ? (after ? "changed" : "deleted") : "created"} ${object.kind}`);
    if (object.kind === "Event") this.shown("a Kubernetes Event", JSON.stringify(after));
    if (before?.kind === "Deployment" && after) {
      this.#restarted(before, after);
      return;
    }
    if (before?.kind === "Application" && after) {
      this.#retagged(place, writtenIn(before, {}), writtenIn(after, {}));
      return;
    }
    if (isPatched(place)) {
      this.#patched(place, objectAt(after, "data"));
      return;
    }
    if (!before || (after && this.#adopts(place))) this.ours.add(uid);
    if (!this.ours.has(uid)) time.fail(`ownership: ${place} is not ours, and was ${after ? "changed" : "deleted"}`);
    const violation = after ? undefined : this.#world.causes.judge(place, object);
    if (violation) time.fail(violation);
    if (!before && object.kind === "Job")
      this.#bootstrapped(clusterBehind(annotationsOf(object)["fairlead.dev/cluster"] ?? ""));
  }

  #bootstrapped(cluster: string): void {
    const { departures, rebuilds } = this.#facts;
    const jobs = [...(this.jobs[cluster] ?? []), this.#time.now];
    this.jobs[cluster] = jobs;
    // A cluster that is only in the files has no uid, so one that leaves and returns is a new cluster.
    if (jobs.length > 1 + (departures[cluster] ?? 0) + (rebuilds[cluster]?.length ?? 0))
      this.#time.fail(`once: ${cluster} got a second bootstrap Job`);
  }

  pushed(before: Record<string, string>, after: Record<string, string>): void {
    this.#time.count("commit");
    for (const [file, text] of Object.entries(after)) this.#retagged(file, minorIn(before[file] ?? ""), minorIn(text));
  }

  #patched(place: string, data: JsonObject): void {
    if (data.theirs !== FIXED) this.#time.fail(`ownership: ${place} has lost what was not ours`);
    const staying = Object.keys(data).find((field) => field.startsWith("of-"));
    if (!staying || data.level === LEVELS.raised) return;
    // A template that is cut short asks for less.
    if (this.#facts.rules.some(({ name }) => this.#world.causes.lingers(`cut ${name}`))) return;
    this.#time.fail(`overlap: the level of ${place} fell, although the patch ${staying} still wants it`);
  }

  /** Takes note that the stranger has lost the object at this place, if a rule may adopt it. */
  #adopts(place: string): boolean {
    const [cluster = ""] = place.split(" ");
    const { rules, squatted } = this.#facts;
    const adopting = rules.filter(({ existing }) => existing === "Adopt");
    const may = adopting.some((rule) => rule.subjects.some((subject) => placeOf(rule, cluster, subject) === place));
    if (!may || !squatted.delete(place)) return false;
    this.#time.count("adopted object");
    return true;
  }

  #retagged(place: string, before: number, after: number): void {
    if (after <= before) this.#time.fail(`once: ${place} went from the tag ${before} to ${after}`);
  }

  #restarted(before: JsonObject, after: JsonObject): void {
    this.shown("a workload", JSON.stringify(after));
    if (canonicalJson(before.spec) === canonicalJson(after.spec)) return;
    const { name } = refOf(after);
    const [count, revision] = [(this.restarts[name]?.count ?? 0) + 1, this.#facts.revisions[name] ?? 0];
    this.restarts[name] = { count, revision };
    if (count > revision) this.#time.fail(`once: the workload ${name} had ${count} restarts for ${revision} changes`);
  }
}
