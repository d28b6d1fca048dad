// The REST APIs of GitHub, GitLab and Gitea.

import { ArtifactError, type Login, shownUrl } from "../../model/artifact.ts";
import { type CommitStatus, type Project, type Proposal, type PullRequest, pullRequestOf } from "../../model/git.ts";
import { hashOf } from "../../model/hash.ts";
import { type Json, type JsonObject, textAt } from "../../model/json.ts";
import { messageOf } from "../../model/problem.ts";
import { type Fetched, request } from "../artifacts/http.ts";
import { answerOf } from "./answers.ts";

interface Page {
  etag: string | undefined;
  requests: Listed[];
  next: string | undefined;
}

type Listed = { request: PullRequest; body: string };

/** By URL and credentials. GitHub does not count a request that it answers with 304. */
export type Pages = Map<string, Page>;

const MOST_PAGES = 100;
const MOST_KEPT = 500;
const MOST_LISTINGS = 3;
const FIRST_PAGE = {
  github: "?state=open&sort=created&direction=asc&per_page=100",
  gitlab: "?state=opened&order_by=created_at&sort=asc&per_page=100",
  gitea: "?state=open&sort=oldest&limit=50",
};

export class Forge {
  readonly #project: Project;
  readonly #pages: Pages;
  readonly #signal: AbortSignal;
  readonly #gitlab: boolean;
  readonly #login: Login;
  readonly #base: string;
  readonly #requests: string;

  constructor(project: Project, pages: Pages, signal: AbortSignal) {
    const { type, api, path } = project;
    this.#project = project;
    this.#pages = pages;
    this.#signal = signal;
    this.#gitlab = type === "gitlab";
    this.#login = loginFor(project);
    // A host that is served below a path has that path in the remote's URL too.
    const within = `/${path}`.replace(new URL(api).pathname.replace(/\/api(\/.*)?$|\/$/, "/"), "").replace(/^\//, "");
    this.#base = this.#gitlab ? `${api}/projects/${encodeURIComponent(within)}` : `${api}/repos/${within}`;
    this.#requests = this.#gitlab ? "merge_requests" : "pulls";
  }

  async requests(): Promise<PullRequest[]> {
    return (await this.#list()).map(({ request }) => request);
  }

  async setStatus({ commit, state, context, description, url }: CommitStatus): Promise<void> {
    const common = { description: [...description].slice(0, 140).join(""), ...(url && { target_url: url }) };
    const body = this.#gitlab
      ? { ...common, name: context, state: state === "failure" ? "failed" : state }
      : { ...common, context, state };
    const path = `statuses/${encodeURIComponent(commit)}`;
    let answer = await this.#send("POST", path, body);
    // A fork's commit is on none of the project's branches, so GitLab needs to be told its ref.
    if (answer.status === 404 && answer.body.includes("References for commit")) {
      const fork = (await this.requests()).find((each) => each.commit === commit);
      if (fork) answer = await this.#send("POST", path, { ...body, ref: `refs/merge-requests/${fork.number}/head` });
    }
    // Older GitLabs refuse the state that a status has already.
    if (answer.status === 400 && answer.body.includes("Cannot transition status")) return;
    try {
      this.#answerOf(path, answer);
    } catch (error) {
      // The host has understood the status, and will never take it.
      if (answer.status === 400 || answer.status === 422) throw new ArtifactError("Invalid", messageOf(error));
      throw error;
    }
  }

  async propose({ head, base, title, body, labels }: Proposal): Promise<{ url: string; changed: boolean }> {
    const open = (await this.#list()).find(
      ({ request }) => request.head === head && request.base === base && !request.fork,
    );
    const text = { title, [this.#gitlab ? "description" : "body"]: body };
    const number = open?.request.number;
    if (open && open.request.title === title && open.body.trim() === body.trim())
      return { url: open.request.url, changed: false };
    const branches: JsonObject = this.#gitlab
      ? { source_branch: head, target_branch: base, labels: labels.join(",") }
      : { head, base };
    const [method, path, sent] = open
      ? [this.#gitlab ? "PUT" : "PATCH", `${this.#requests}/${number}`, text]
      : ["POST", this.#requests, { ...text, ...branches }];
    const answer = await this.#send(method, path, sent);
    // The token has just listed the requests, so what Gitea does not find is a branch.
    if (answer.status === 404 && !open && this.#project.type === "gitea")
      throw new ArtifactError("Unavailable", `${shownUrl(this.#base)} has no branch ${base} or ${head} for a request`);
    const made = this.#read(this.#answerOf(path, answer)).request;
    // Labelling takes a right of its own, and the request is worth more than its labels.
    if (!open && !this.#gitlab && labels.length > 0)
      await this.#send("POST", `issues/${made.number}/labels`, { labels });
    return { url: made.url, changed: true };
  }

  /** A request that closes between two pages makes another slip through, so several pages count once seen twice. */
  async #list(): Promise<Listed[]> {
    let earlier = "";
    for (let listings = 0; listings < MOST_LISTINGS; listings++) {
      const pages: Page[] = [];
      for (let query: string | undefined = FIRST_PAGE[this.#project.type]; query; query = pages.at(-1)?.next) {
        if (pages.length === MOST_PAGES) throw new ArtifactError("Invalid", "it has over 100 pages of open requests");
        pages.push(await this.#page(this.#requests + query));
      }
      const listed = new Map(pages.flatMap(({ requests }) => requests).map((each) => [each.request.number, each]));
      const numbers = [...listed.keys()].join();
      if (pages.length === 1 || numbers === earlier) return [...listed.values()];
      earlier = numbers;
    }
    throw new ArtifactError("Unavailable", "the open requests kept changing while they were listed");
  }

  async #page(path: string): Promise<Page> {
    const key = hashOf([this.#base, path, this.#project.remote]);
    const known = this.#pages.get(key);
    const answer = await this.#send("GET", path, undefined, known?.etag);
    // Only the query is taken from the link, so the token goes nowhere else. A full page may have gained a successor.
    const link = /<[^>?]*(\?[^>]*)>\s*;\s*rel="?next\b/.exec(String(answer.headers.link))?.[1];
    if (known && answer.status === 304) return { ...known, next: link ?? known.next };
    const items = this.#answerOf(path, answer);
    if (!Array.isArray(items))
      throw new ArtifactError("Unavailable", `${shownUrl(this.#base)} gave no list of requests`);
    const numbered = answer.headers["x-next-page"];
    const next = link ?? (numbered ? `${FIRST_PAGE[this.#project.type]}&page=${numbered}` : undefined);
    const full = items.length >= 50 && !next;
    const page = {
      etag: full ? undefined : answer.headers.etag,
      requests: items.map((item) => this.#read(item)),
      next,
    };
    if (this.#pages.size >= MOST_KEPT) this.#pages.clear();
    this.#pages.set(key, page);
    return page;
  }

  #read(item: Json): Listed {
    const request = pullRequestOf(this.#project.type, item);
    if (!Number.isInteger(request.number))
      throw new ArtifactError("Unavailable", `${shownUrl(this.#base)} does not answer as ${this.#project.type} does`);
    return { request, body: textAt(item, this.#gitlab ? "description" : "body") };
  }

  #answerOf(path: string, answer: Fetched): Json {
    return answerOf(`${this.#base}/${path}`, this.#login, answer);
  }

  #send(method: string, path: string, body?: JsonObject, etag?: string): Promise<Fetched> {
    return request(`${this.#base}/${path}`, this.#login, this.#signal, {
      method,
      headers: {
        accept: "application/json",
        ...(etag && { "if-none-match": etag }),
        ...(body && { "content-type": "application/json" }),
      },
      ...(body && { body: JSON.stringify(body) }),
    });
  }
}

/** Gitea takes a user's password only beside the user's name, and a token there too. The others take only tokens. */
function loginFor({ type, remote: { username, password, token, ca, insecure } }: Project): Login {
  const isBasic = type === "gitea" && username && !token;
  return { ...(isBasic ? { username, password } : { token: token ?? password }), ca, insecure };
}
