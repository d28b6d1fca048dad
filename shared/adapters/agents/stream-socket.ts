import { Duplex } from "node:stream";

type Done = (error?: Error | null) => void;

/** A stream of a tunnel, with what Node's HTTP client and server expect of a socket. */
export class StreamSocket extends Duplex {
  readonly #stream: Duplex;
  #answerBytes = 0;

  /** It fails once more than `mostAnswerBytes` have arrived since it was last written to. */
  constructor(stream: Duplex, mostAnswerBytes: number = Infinity) {
    super({ allowHalfOpen: false });
    this.#stream = stream;
    stream.on("data", (chunk: Buffer) => {
      this.#answerBytes += chunk.length;
      if (this.#answerBytes > mostAnswerBytes)
        this.destroy(new Error(`the agent's answer is larger than ${mostAnswerBytes / 2 ** 20} MiB`));
      else if (!this.push(chunk)) stream.pause();
    });
    // HTTP itself tells a message that was cut short from a whole one.
    const end = (): unknown => this.destroyed || this.push(null);
    stream.on("end", end).on("error", end).on("close", end);
  }

  override _read(): void {
    this.#stream.resume();
  }

  override _write(chunk: Buffer, _encoding: string, done: Done): void {
    this.#answerBytes = 0;
    // A write to a stream that is gone shows as the end of the reading side.
    this.#stream.write(chunk, () => done());
  }

  override _writev(chunks: { chunk: Buffer }[], done: Done): void {
    this._write(Buffer.concat(chunks.map(({ chunk }) => chunk)), "buffer", done);
  }

  override _final(done: Done): void {
    this.#stream.end();
    done();
  }

  override _destroy(error: Error | null, done: Done): void {
    this.#stream.destroy();
    done(error);
  }

  setKeepAlive(): this {
    return this;
  }

  setTimeout(): this {
    return this;
  }

  ref(): this {
    return this;
  }

  unref(): this {
    return this;
  }
}
