export const laneAt = (peer: string, rule = "rule", isRetry = false) => ({ peer, rule, isRetry });

let serial = 0;
/** Messages of a group each. */
export const many = (count: number, laneOf: (n: number) => ReturnType<typeof laneAt>, more = {}) =>
  Array.from({ length: count }, (_, n) => ({
    body: `other ${serial}`,
    group: `g${serial++}`,
    lane: laneOf(n),
    ...more,
  }));

export const bodies = (messages) => messages.map(({ body }) => body);
