// Typed events. What a listener throws never reaches the code that emitted the event.

export class Emitter<Events extends { error: Error }> {
  /** Each list is replaced and never changed, so a listener may add and remove others. */
  readonly #listeners = new Map<keyof Events, ((event: never) => void)[]>();
  #muted = false;

  /** Calls `listener` at each event of this type. Returns a function that stops that. */
  on<Type extends keyof Events>(type: Type, listener: (event: Events[Type]) => void): () => void {
    const current = () => this.#listeners.get(type) ?? [];
    this.#listeners.set(type, [...current(), listener]);
    return () => {
      const others = current().filter((other) => other !== listener);
      this.#listeners.set(type, others);
    };
  }

  /** @internal No event follows, but for an error. */
  protected mute(): void {
    this.#muted = true;
  }

  /** @internal */
  protected emit<Type extends keyof Events>(type: Type, event: Events[Type]): void {
    if (this.#muted && type !== 'error') return;
    const listeners = this.#listeners.get(type) ?? [];
    if (type === 'error' && !listeners.length) console.error(event);
    for (const listener of listeners) {
      try {
        listener(event as never);
      } catch (cause) {
        if (type === 'error') console.error(cause);
        else this.emit('error', new Error(`a listener of '${String(type)}' threw`, { cause }));
      }
    }
  }
}
