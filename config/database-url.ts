export const MALFORMED_URL =
  'has a URL that is malformed. Check its ports, and percent-encode special characters in its password.';

/** A URL for each host of one that lists several, as libpq's may. */
export function splitHosts(url: string): string[] {
  const [, before, hosts, after] = /^(\w+:\/\/(?:[^/?]*@)?)([^/?]*)(.*)$/.exec(url)!;
  return hosts!.split(',').map((host) => `${before}${host}${after}`);
}

/** The driver also takes a login with no host after it, for a Unix socket. */
export function isWellFormed(url: string): boolean {
  return splitHosts(url).every((one) => URL.canParse(one.replace('@/', '@socket/')));
}

/** The password may stand after the user, or among the parameters. */
export function withoutPassword(url: string): string {
  return url.replace(/^(\w+:\/\/[^:/?]*):[^/?]*@/, '$1@').replace(/(?<=[?&]password=)[^&]*/g, '');
}
