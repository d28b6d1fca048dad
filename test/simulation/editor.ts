import { publishFiles } from "../../shared/engine/catalog/publish.ts";
import type { Context } from "../../shared/engine/context.ts";
import type { SourceFile } from "../../shared/model/document.ts";
import { type JsonObject, objectAt } from "../../shared/model/json.ts";
import { groupOf, objectKey, refOf } from "../../shared/model/objects.ts";
import { filesOf, managedObjectsOf, syncedSecret } from "./documents.ts";
import { notificationFiles } from "./notices.ts";
import type { Stage } from "./stage.ts";
import { MINUTE } from "./timeline.ts";

/** Makes the files and the management cluster say what the facts say. */
export class Editor {
  readonly #stage: Stage;
  /** The text of each object that it has put into the management cluster, by key. */
  #applied = new Map<string, string>();
  #saved = "";

  constructor(stage: Stage) {
    this.#stage = stage;
  }

  /** Resolves once the files, if they have changed, have been published or rejected. */
  async save(): Promise<void> {
    const { facts, world } = this.#stage;
    const live = facts.rules.filter(({ kind, live, template }) => kind === "sync" && live && template === "sound");
    this.#apply([...live.map(syncedSecret), ...managedObjectsOf(facts)]);
    const files = [...filesOf(facts), ...notificationFiles(this.#stage.world.time.seed)];
    if (facts.managed && JSON.stringify(files) === this.#saved) return;
    this.#saved = JSON.stringify(files);
    const sound = facts.rules.every(({ cut }) => !cut);
    const [problem] = await this.publish(files);
    if (problem && sound) world.time.fail(`error: the catalog was rejected: ${problem.message}`);
  }

  /** Any worker may publish, as any instance of a function may. The time of packaging keeps a late one from winning. */
  async publish(files: SourceFile[]): ReturnType<typeof publishFiles> {
    const { facts, random, world } = this.#stage;
    const packaged = { files, problems: [], packagedAt: ++facts.serial };
    for (;;) {
      const { ctx } = random.pick(world.workers);
      const problems = await Promise.race([this.#ask(ctx, packaged), world.time.sleep(MINUTE)]);
      if (problems) return problems;
    }
  }

  async #ask(ctx: Context, packaged: Parameters<typeof publishFiles>[1]): ReturnType<typeof publishFiles> {
    let problems: Awaited<ReturnType<typeof publishFiles>> = [];
    await this.#stage.retry(async () => {
      problems = await publishFiles(ctx, packaged);
    });
    return problems;
  }

  /** As `kubectl apply --prune` would, with a definition for each kind. */
  #apply(objects: JsonObject[]): void {
    const { memory } = this.#stage.world.cluster("hub");
    const next = new Map(objects.map((object) => [objectKey(refOf(object)), JSON.stringify(object)]));
    for (const key of this.#applied.keys()) if (!next.has(key)) memory.remove(key);
    for (const object of objects) {
      const ref = refOf(object);
      if (this.#applied.get(objectKey(ref)) === next.get(objectKey(ref))) continue;
      const group = groupOf(ref.apiVersion);
      const metadata = { name: `${ref.kind.toLowerCase()}s.${group}` };
      if (group) memory.put({ apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata });
      const generation = Number(objectAt(memory.objects.get(objectKey(ref)), "metadata").generation ?? 0) + 1;
      memory.put(group ? { ...object, metadata: { ...objectAt(object, "metadata"), generation } } : object);
    }
    this.#applied = next;
  }
}
