import type { ActorSpec, Behaviour, Letter, LetterOf } from '../../actors/runtime/actor.js';
import type { Context } from '../../actors/runtime/context.js';
import { check } from '../../protocols/check.js';
import type { Details } from '../../protocols/dump.js';
import { DONE, type Event, type NactRef, type Ref } from '../../protocols/exchange.js';
import type { Join, MemberNotice, OrchestratorProtocol } from '../../protocols/groups.js';
import { rawGroupRequestSchema } from '../../protocols/groups.js';
import type { Courier } from '../client/courier.js';
import { passedOn } from './node-events.js';

export interface ClusterActorOptions {
  /** Leads to the Orchestrator, wherever it is. */
  readonly courier: Courier;
  /** The Orchestrator, if it runs on this node. */
  readonly local: () => Ref<OrchestratorProtocol> | undefined;
  readonly ownerName: () => string | undefined;
  readonly hasQueue: (name: string) => boolean;
  readonly describe: () => Details;
}

/** Stands in for the Orchestrator on every node, and shows the cluster in the dump. */
class ClusterActor implements Behaviour<OrchestratorProtocol> {
  #stopping = false;

  constructor(
    private readonly context: Context<OrchestratorProtocol>,
    private readonly options: ClusterActorOptions,
  ) {}

  receive(letter: Letter<OrchestratorProtocol>): void {
    const { context } = this;
    const local = this.options.local();
    switch (letter.type) {
      case 'followTopology':
        return local ? context.serve(letter, context.ask(local, letter.event)) : letter.reply(DONE);
      case 'measureLag':
      case 'ownersChanged':
      case 'membersChanged':
        return local && context.tell(local, letter.event);
      case 'join':
        return this.#forward(letter, this.#followed(letter.event, letter.replyTo));
      default:
        return this.#forward(letter, letter.event);
    }
  }

  hurry(): void {
    this.#stopping = true;
    void this.options.courier.close();
  }

  describe(): Details {
    return this.options.describe();
  }

  #forward(letter: LetterOf<Event, Event>, request: Event): void {
    this.options.courier.send('orchestrator', request, (reply) =>
      letter.reply(
        request.type === 'join' && this.options.hasQueue((request as Join).queue)
          ? passedOn(reply, this.options.ownerName)
          : reply,
      ),
    );
  }

  /** An Orchestrator that stops has only moved, so its members are to join again. */
  #followed(join: Join, replyTo: NactRef | undefined): Join {
    const tell = join.notify ?? ((notice) => this.context.notify(replyTo!, notice));
    const notify = (notice: MemberNotice): void => {
      const moved = notice.type === 'revoked' && notice.reason === 'closed' && !this.#stopping;
      tell(moved ? { ...notice, reason: 'disconnected' } : notice);
    };
    return { ...join, notify };
  }
}

export function clusterActor(options: ClusterActorOptions): ActorSpec<OrchestratorProtocol> {
  return {
    kind: 'Cluster',
    name: 'cluster',
    create: (context) => new ClusterActor(context, options),
    admit: (raw) => check(rawGroupRequestSchema, raw, 'orchestrator event'),
    writes: ['commit', 'seek', 'deleteGroup', 'redrive'],
  };
}
