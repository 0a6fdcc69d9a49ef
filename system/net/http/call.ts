import type { IncomingMessage, ServerResponse } from 'node:http';
import type { z } from 'zod';
import { verify } from '../../../protocols/check.js';
import { invalidRequest } from '../../../protocols/errors.js';
import { MAX_REQUEST_HEAD_BYTES } from '../../../protocols/limits.js';
import { HttpMistake } from '../page/reply.js';
import type { Answer } from './answer.js';
import { type Bodies, type BodyLimit, declaredBytes } from './bodies.js';
import type { Desk } from './desk.js';
import { ADD_JSON_TYPE, contentOf, decodeJson, queryOf } from './input.js';

const OPTIONS_LIMIT = { maxBytes: MAX_REQUEST_HEAD_BYTES, fix: 'Use fewer or shorter keys.' };

/** One request to the API, from a caller who has logged in. */
export class Call {
  constructor(
    readonly request: IncomingMessage,
    private readonly response: ServerResponse,
    readonly answer: Answer,
    readonly desk: Desk,
    /** The queue or the member that the path names. */
    readonly subject: string,
    private readonly bodies: Bodies,
  ) {}

  body(limit: BodyLimit): Promise<Buffer> {
    return this.bodies.read(this.request, this.response, limit);
  }

  /** No body at all stands for `{}`. */
  async json<Value>(schema: z.ZodType<Value>, limit: BodyLimit = OPTIONS_LIMIT): Promise<Value> {
    const { request } = this;
    if (Object.keys(queryOf(request)).length > 0)
      throw invalidRequest('query', 'only a raw publish has one. Put the keys in the JSON body');
    if (declaredBytes(request) !== 0 && contentOf(request) !== 'json')
      throw new HttpMistake(415, `The body is not declared as JSON. ${ADD_JSON_TYPE}`);
    const body = await this.body(limit);
    const value = body.length === 0 ? {} : decodeJson(body);
    verify(schema, value, 'body');
    return value as Value;
  }

  /** Calls `cancel` if the caller goes before `work` has ended. */
  async cancelling<Result>(work: Promise<Result>, cancel: () => void): Promise<Result> {
    if (this.answer.abandoned) cancel();
    else this.response.on('close', cancel);
    try {
      return await work;
    } finally {
      this.response.off('close', cancel);
    }
  }
}
