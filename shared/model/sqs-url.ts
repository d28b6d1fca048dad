/** A queue's URL ends in an account number and the queue's name. */
export function isQueueUrl(url: string): boolean {
  return /^https?:\/\/[^/]+\/\d{12}\/[\w-]+(\.fifo)?$/.test(url) && URL.canParse(url);
}

export function isFifo(url: string): boolean {
  return url.endsWith(".fifo");
}

/** AWS's usual host gives the region and leaves the endpoint to the SDK's settings. Any other host is the endpoint. */
export function locationOf(url: string): { region?: string; endpoint?: string } {
  const { hostname, origin } = new URL(url);
  const [, before, region] = /^(.+\.)?sqs\.([a-z0-9-]+)\.(?:vpce\.)?amazonaws\.com(?:\.cn)?$/.exec(hostname) ?? [];
  return { ...(region && { region }), ...((before || !region) && { endpoint: origin }) };
}
