/**
 * The target assignment: for each partition, its member. Counts differ by at most one, and as few
 * partitions change hands as that allows. Members past the number of partitions get none.
 */
export function assign<Member>(
  /** In the order in which they joined. */
  members: readonly Member[],
  current: readonly (Member | undefined)[],
): (Member | undefined)[] {
  const active = members.slice(0, current.length);
  const held = new Map(active.map((member) => [member, 0]));
  for (const member of current) {
    if (member !== undefined && held.has(member)) held.set(member, held.get(member)! + 1);
  }
  // The larger shares go to those who hold most already.
  const ranked = active.toSorted((left, right) => held.get(right)! - held.get(left)!);
  const share = Math.floor(current.length / active.length);
  const larger = current.length % active.length;
  const room = new Map(ranked.map((member, rank) => [member, share + (rank < larger ? 1 : 0)]));
  const take = (member: Member | undefined): Member | undefined => {
    if (member === undefined || !room.get(member)) return undefined;
    room.set(member, room.get(member)! - 1);
    return member;
  };
  const kept = current.map(take);
  const vacancies = active.flatMap((member) => new Array<Member>(room.get(member)!).fill(member));
  let filled = 0;
  return kept.map((member) => member ?? vacancies[filled++]);
}
