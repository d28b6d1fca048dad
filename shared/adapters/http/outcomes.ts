import { Hono } from "hono";
import { type FindEvent, UNKNOWN_EVENT } from "../../model/following.ts";
import { OperationError } from "../../model/operations.ts";
import { type Access, AccessError, type Token } from "./access.ts";
import { json } from "./respond.ts";

const NO_STORE = { "cache-control": "no-store" };

export interface OutcomeOptions {
  find: FindEvent;
  /** Gives the tokens of a role. Operators' are asked for only when the caller is no publisher. */
  accessOf(role: Token["role"]): Promise<Access>;
}

/** `GET /events/<id>?source=<source>`, for the token that sent the event and for operators. */
export function outcomeRoutes({ find, accessOf }: OutcomeOptions): Hono {
  return new Hono().get("/events/:id{.+}", async ({ req }) => {
    const token = await publisherOf(accessOf, (name) => req.header(name));
    const { source, received } = req.query();
    if (!source) throw new OperationError("Invalid", "name the event's source too, as in /events/ID?source=SOURCE");
    const answer = await find({ id: req.param("id"), source, received }, token?.token);
    if (answer) return json(answer, 200, NO_STORE);
    // Another's event gets the same answer, so that nobody learns of its existence.
    const whose = token ? " from this token" : "";
    const message = `no event with this id and source${whose} has been handled lately; it may still be queued`;
    return json({ error: { code: UNKNOWN_EVENT, message } }, 404, NO_STORE);
  });
}

/** Undefined for an operator, and where no token is needed. */
async function publisherOf(
  accessOf: OutcomeOptions["accessOf"],
  header: (name: string) => string | undefined,
): Promise<Token | undefined> {
  for (const role of ["publish", "operate"] as const) {
    try {
      const token = (await accessOf(role)).check(role, header);
      return role === "publish" ? token : undefined;
    } catch (error) {
      if (!(error instanceof AccessError) || error.code !== "Unauthorized") throw error;
    }
  }
  const message = 'send the token that published the event, or an operating token, as "Authorization: Bearer TOKEN"';
  throw new AccessError("Unauthorized", message);
}
