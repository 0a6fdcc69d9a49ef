/** The events that the host's own actors exchange with `sw.refs`. */
import type { RawReply, RawRequest } from '../protocols/exchange.js';
import type { MemberNotice, RawGroupProtocol } from '../protocols/groups.js';
import type { Pressure, RawMemoryProtocol } from '../protocols/memory.js';
import type { RawRouterProtocol } from '../protocols/router.js';
import type { SpillingProtocol } from '../protocols/spilling.js';

export type RouterRequest = RawRequest<RawRouterProtocol>;
export type RouterReply = RawReply<RawRouterProtocol>;
export type OrchestratorRequest = RawRequest<RawGroupProtocol>;
export type OrchestratorReply = RawReply<RawGroupProtocol> | MemberNotice;
export type SpillingRequest = RawRequest<SpillingProtocol> & { readonly client: string };
export type SpillingReply = RawReply<SpillingProtocol>;
export type MemoryRequest = RawRequest<RawMemoryProtocol>;
export type MemoryReply = RawReply<RawMemoryProtocol> | Pressure;
