/** Elements come from the templates in index.html, and data reaches them only as text. */

export function find<Found extends Element = HTMLElement>(
  selector: string,
  within: ParentNode = document,
): Found {
  return within.querySelector<Found>(selector)!;
}

export function instantiate(template: string): HTMLElement {
  const { content } = find<HTMLTemplateElement>(`template#${template}`);
  return content.firstElementChild!.cloneNode(true) as HTMLElement;
}

/** Equal text is left alone, so that a selection in it survives a refresh. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

/** Gives `list` one child for each item. Children are reused, which keeps focus and scrolling. */
export function fill<Item>(
  list: Element,
  template: string,
  items: readonly Item[],
  update: (element: HTMLElement, item: Item, index: number) => void,
): void {
  while (list.childElementCount > items.length) list.lastElementChild!.remove();
  let element = list.firstElementChild;
  items.forEach((item, index) => {
    element ??= list.appendChild(instantiate(template));
    update(element as HTMLElement, item, index);
    element = element.nextElementSibling;
  });
}

/** Each fact is an element, so that lines break between facts. */
export function drawFacts(within: Element, facts: readonly string[]): void {
  fill(find('.facts', within), 'span', facts, setText);
}
