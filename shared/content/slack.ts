/** Slack reads `<…>` as a link or a mention. See "Escaping text" in its docs on formatting text for app surfaces. */
export function escapeForSlack(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}
