import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createSecureContext } from 'node:tls';
import type { TlsSettings } from '../../../config/settings.js';
import { messageOf, SpillwayError } from '../../../protocols/errors.js';
import { printable } from '../../../protocols/text.js';

export interface Certificate {
  readonly cert: Buffer;
  readonly key: Buffer;
  readonly ca: Buffer | undefined;
  readonly validFrom: string;
  readonly validTo: string;
}

/** Throws unless the files can be read, and the key is the certificate's. */
export async function readCertificate(tls: TlsSettings): Promise<Certificate> {
  const { certFile, keyFile, caFile } = tls;
  try {
    const [cert, key] = await Promise.all([readFile(certFile), readFile(keyFile)]);
    const ca = caFile === undefined ? undefined : await readFile(caFile);
    createSecureContext({ cert, key, ca });
    // These two pass that, and every handshake would fail.
    if (cert.length === 0 || key.length === 0) throw new Error('a file is empty');
    const parsed = new X509Certificate(cert);
    if (!parsed.checkPrivateKey(createPrivateKey(key)))
      throw new Error('the key is of another type than the certificate');
    return { cert, key, ca, validFrom: parsed.validFrom, validTo: parsed.validTo };
  } catch (cause) {
    const problem = `Could not use tls.cert_file ${certFile} with tls.key_file ${keyFile}`;
    const fix = 'They must be a certificate and its key, as PEM and without a passphrase.';
    const message = printable(`${problem}: ${messageOf(cause)}. ${fix}`);
    throw new SpillwayError('CONFIG_INVALID', message, { cause });
  }
}

/** A sentence if clients refuse it for its dates, and otherwise none. */
export function lapsesOf({ validFrom, validTo }: Certificate, nowMs: number): string[] {
  if (nowMs >= Date.parse(validFrom) && nowMs <= Date.parse(validTo)) return [];
  const problem = `tls.cert_file is valid only from ${validFrom} to ${validTo}`;
  return [`${problem}, so clients refuse it. Renew it and reload, or check the clock.`];
}
