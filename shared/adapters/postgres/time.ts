/**
 * The database's clock as this process can tell it, so that all replicas stamp events and time leases alike, whatever their
 * machines' clocks say. It lags by the time that the quickest answer took to arrive.
 */
export class DatabaseTime {
  /** What to add to `performance.now()`. */
  #offset = -Infinity;

  readonly now = (): number => Math.floor(performance.now() + this.#offset);

  /** Makes a call whose answer has the database's time, and corrects the offset as little as that answer demands. */
  async learnFrom<Answer extends { now: number }>(call: () => Promise<Answer>): Promise<Answer> {
    const asked = performance.now();
    const answer = await call();
    const [least, most] = [answer.now - performance.now(), answer.now - asked];
    if (this.#offset < least || this.#offset > most) this.#offset = least;
    return answer;
  }
}
