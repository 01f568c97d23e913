// How an address that the server names becomes a WebSocket.
import type { WebSocketConstructor } from './wire/stream.js';

export interface Transport {
  /** By default the global one, which Node has from version 22. */
  WebSocket?: WebSocketConstructor | undefined;
  /**
   * Whether to use `wss:`. By default it is used unless the server is on loopback and the page is not on `https:`. A
   * scene's `wss:` URL turns it on, and its `ws:` URL beyond loopback turns it off.
   */
  secure?: boolean | undefined;
  /** What follows the address, as in `/game/`. By default that is `/`, or for a scene the path of its URL. */
  path?: string | undefined;
  /** Gives the whole URL for the `host:port` of a seat token or a redirect, as behind a proxy. */
  urlOf?: ((address: string) => string) | undefined;
}

export function socketOf(transport: Transport): WebSocketConstructor {
  const found = transport.WebSocket ?? globalThis.WebSocket;
  if (!found) throw new TypeError("there is no global WebSocket; pass the `ws` package's as the option `WebSocket`");
  return found;
}

/** How a scene at this URL reaches its rooms, and the servers to which it is redirected. */
export function transportOf(url: string, { WebSocket, urlOf, secure, path }: Transport): Transport {
  const [, scheme = '', address = '', ownPath] = /^(\w+):\/\/([^/?#]*)([^?#]*)/.exec(url) ?? [];
  // `ws:` on loopback says nothing about other servers.
  secure ??= /^(wss|https)$/i.test(scheme) || (isLoopback(address) ? undefined : false);
  return { WebSocket, urlOf, secure, path: path ?? (ownPath || '/') };
}

export function urlOf(transport: Transport, address: string): string {
  const secure = transport.secure ?? (globalThis.location?.protocol === 'https:' || !isLoopback(address));
  const path = (transport.path ?? '').replace(/^\/?/, '/');
  return transport.urlOf?.(address) ?? `${secure ? 'wss' : 'ws'}://${address}${path}`;
}

/** A connection to the wildcard address stays on this machine too. */
function isLoopback(address: string): boolean {
  return /^(([\w-]+\.)*localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])(:\d+)?$/i.test(address);
}
