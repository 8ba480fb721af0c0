import { Component, type ComponentType, type FunctionComponent, h } from "preact";

/** Skip a render when the props are the same. `preact/compat` has one, but changes how events work too. */
export function memo<Props extends object>(
  inner: FunctionComponent<Props>,
  same: (a: Props, b: Props) => boolean = sameFields,
): ComponentType<Props> {
  return class extends Component<Props> {
    override shouldComponentUpdate(next: Props) {
      return !same(this.props, next);
    }

    render() {
      return h(inner, this.props);
    }
  };
}

function sameFields<T extends object>(a: T, b: T): boolean {
  const names = Object.keys(a) as (keyof T)[];
  return names.length === Object.keys(b).length && names.every((name) => a[name] === b[name]);
}

export function sameItems<T>(a: readonly T[], b: readonly T[]): boolean {
  return a.length === b.length && a.every((item, index) => item === b[index]);
}
