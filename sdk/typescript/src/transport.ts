// How an address that the server names becomes a WebSocket.
import type { WebSocketConstructor } from './wire/stream.js';

export interface Transport {
  /** By default the global one, which Node has from version 22. */
  WebSocket?: WebSocketConstructor | undefined;
  /** Whether to use `wss:`. By default, for a room whether the page is on `https:`, and for a scene as its URL. */
  secure?: boolean | undefined;
  /** Gives the whole URL for the `host:port` of a seat token or a redirect, as behind a proxy. */
  urlOf?: ((address: string) => string) | undefined;
}

export function socketOf(transport: Transport): WebSocketConstructor {
  const found = transport.WebSocket ?? globalThis.WebSocket;
  if (!found) throw new TypeError("there is no global WebSocket; pass the `ws` package's as the option `WebSocket`");
  return found;
}

export function urlOf(transport: Transport, address: string): string {
  const secure = transport.secure ?? globalThis.location?.protocol === 'https:';
  return transport.urlOf?.(address) ?? `${secure ? 'wss' : 'ws'}://${address}/`;
}
