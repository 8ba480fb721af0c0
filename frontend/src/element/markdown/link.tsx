import { Image } from "lucide";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "../controls/icon.js";
import { useStrings } from "../environment.js";
import { fill } from "../strings/index.js";

const SCHEMES = ["https:", "http:", "mailto:", "tel:"];

/** The address as the browser would read it, if it is of a kind that cannot run anything. */
export function safeUrl(href?: string): URL | undefined {
  if (!href || !URL.canParse(href, location.href)) return undefined;
  const url = new URL(href, location.href);
  return SCHEMES.includes(url.protocol) ? url : undefined;
}

export function Link({
  href,
  title,
  children,
}: {
  href?: string;
  title?: string;
  children?: ComponentChildren;
}) {
  const url = safeUrl(href);
  if (!url) return <>{children}</>;
  return (
    <a href={url.href} title={title} target="_blank" rel="noopener noreferrer nofollow">
      {children}
    </a>
  );
}

/** Loads only on a click: a model can be talked into putting private data in an image's address. */
export function RemoteImage({ src, alt }: { src?: string; alt: string }) {
  const strings = useStrings();
  const [allowed, setAllowed] = useState<string>();
  const [failed, setFailed] = useState(false);
  const url = safeUrl(src);
  if (!url?.host) return <>{alt}</>;
  if (failed) return <Link href={url.href}>{alt || url.href}</Link>;
  if (allowed === url.href) {
    return <img src={url.href} alt={alt} referrerpolicy="no-referrer" onError={() => setFailed(true)} />;
  }
  function allow(event: MouseEvent) {
    event.preventDefault(); // The image may be inside a link.
    setAllowed(url?.href);
  }
  return (
    <button type="button" class="button" title={url.href} onClick={allow}>
      <Icon icon={Image} />
      {fill(strings.showImage, { host: url.host })}
    </button>
  );
}
