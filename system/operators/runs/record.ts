import { type Page, Slice } from '../encoding/slice.js';

/** A record starts with the sizes of its key and its value. Both follow. */
const HEADER_BYTES = 8;
/** In the key's size: a join has already paired this record with another. */
const MATCHED_BIT = 1 << 30;

export function recordBytes(key: Slice, value: Slice): number {
  return HEADER_BYTES + key.sizeBytes + value.sizeBytes;
}

/** Returns the offset after the record. */
export function writeRecord(
  page: Page,
  offset: number,
  key: Slice,
  value: Slice,
  matched: boolean,
): number {
  page.view.setInt32(offset, key.sizeBytes | (matched ? MATCHED_BIT : 0), true);
  page.view.setInt32(offset + 4, value.sizeBytes, true);
  return value.copyTo(page, key.copyTo(page, offset + HEADER_BYTES));
}

/** A movable view of one record. */
export class RecordView {
  readonly key = new Slice();
  readonly value = new Slice();

  get start(): number {
    return this.key.start - HEADER_BYTES;
  }

  get sizeBytes(): number {
    return this.value.end - this.start;
  }

  get matched(): boolean {
    return (this.key.page.view.getInt32(this.start, true) & MATCHED_BIT) !== 0;
  }

  markMatched(): void {
    this.key.page.view.setInt32(this.start, this.key.sizeBytes | MATCHED_BIT, true);
  }

  point(page: Page, offset: number): this {
    const keyStart = offset + HEADER_BYTES;
    const keyEnd = keyStart + (page.view.getInt32(offset, true) & ~MATCHED_BIT);
    this.key.point(page, keyStart, keyEnd);
    this.value.point(page, keyEnd, keyEnd + page.view.getInt32(offset + 4, true));
    return this;
  }
}

/** Whatever takes copies of records. */
export interface RecordSink {
  append(key: Slice, value: Slice, matched: boolean): void;
}

export function copyRecord(record: RecordView, sink: RecordSink): void {
  sink.append(record.key, record.value, record.matched);
}
