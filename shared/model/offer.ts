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
  const known = new WeakMap<Offer[], Value[]>();
  const slot: Slot<Value> = {
    offer: (value) => ({ slot, value }),
    in({ offers }) {
      const values =
        known.get(offers) ?? offers.filter((each) => each.slot === slot).map(({ value }) => value as Value);
      known.set(offers, values);
      return values;
    },
  };
  return slot;
}
