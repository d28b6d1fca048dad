const REPEATS = 3;
/** What fairlead's `Retry-After` says. */
const PAUSE_MS = 1000;

/** Sends a request to fairlead again, a few times, while it fails with the status 429. Such a request was not carried out. */
export async function repeatWhileBusy<Answer>(send: () => Promise<Answer>): Promise<Answer> {
  for (let repeats = 0; ; repeats++) {
    try {
      return await send();
    } catch (error) {
      if ((error as { status?: number }).status !== 429 || repeats === REPEATS) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
}
