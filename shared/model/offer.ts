// What a kind compiles besides rules. Whoever has a use for one sort of it declares a slot, and any kind may fill that.

export interface Offer {
  slot: Slot<unknown>;
  value: unknown;
}

export interface Slot<Value> {
  offer(value: Value): Offer;
  in(revision: { offers: Offer[] }): Value[];
}

export function declareSlot<Value>(): Slot<Value> {
  const slot: Slot<Value> = {
    offer: (value) => ({ slot, value }),
    in: ({ offers }) => offers.filter((offer) => offer.slot === slot).map(({ value }) => value as Value),
  };
  return slot;
}
