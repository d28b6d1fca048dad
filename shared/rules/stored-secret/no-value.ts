/** Why a read has given no value. The message is shown, so it holds nothing of any secret. */
export class NoValue extends Error {
  override readonly name = "NoValue";
  readonly code: "NotAllowed" | "CannotLogIn" | "StoreUnavailable" | "UnusableValue";

  constructor(code: NoValue["code"], message: string) {
    super(message);
    this.code = code;
  }
}
