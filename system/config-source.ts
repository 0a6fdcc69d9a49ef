import { resolve } from 'node:path';
import { type ReadonlyConfig, readSettings } from '../config/index.js';
import type { Settings } from '../config/settings.js';

/** A configuration that can be read again, also after the working directory has changed. */
export class ConfigSource {
  readonly #config: string | ReadonlyConfig | undefined;

  constructor(
    config: string | ReadonlyConfig | undefined,
    private readonly instance: string | undefined,
  ) {
    this.#config = typeof config === 'string' && config !== '' ? resolve(config) : config;
  }

  /** The source for a `reload`, which may name another configuration. */
  or(config: string | ReadonlyConfig | undefined): ConfigSource {
    return config === undefined ? this : new ConfigSource(config, this.instance);
  }

  read(): Promise<Settings> {
    return readSettings(this.#config, { instance: this.instance });
  }
}
