// The map that a scene or an arena is played on.
import { host } from './host.ts';
import { name } from './names.ts';
import type { Point, Vector } from './values.ts';

/** A point or an area that is marked on a Tiled map. */
export class MapObject {
  declare readonly name: string;
  declare readonly class: string;
  declare readonly layer: string;
  /** The point itself, or the middle of the area. */
  declare readonly position: Vector;
  /** The corners of the area, in order. A point has none. */
  declare readonly outline: Vector[];
  declare readonly properties: Record<string, string>;
  /** @internal */
  declare readonly index: number;

  /** Whether a position is inside the outline, at any height. */
  contains(position: Point): boolean {
    return host('contains', this.index, position);
  }
}

function mapObject(read: object): MapObject {
  return Object.setPrototypeOf(read, MapObject.prototype);
}

/** Where there is no map, this is flat and open ground at the height 0. */
export class Terrain {
  /** The lowest and the highest corner of the box around all floors. */
  get extent(): [Vector, Vector] {
    return host('extent');
  }

  /** The place on the floor that is nearest to a position. */
  nearest(position: Point): Vector {
    return host('nearest', position);
  }

  /** Whether no wall, floor or shut door is between two positions of feet. */
  isClear(from: Point, to: Point): boolean {
    return host('isClear', from, to);
  }

  /** The marked points and areas in the order of the map's file, or only those of one class. */
  objects(ofClass?: string): MapObject[] {
    return host<object[]>('objects', ofClass).map(mapObject);
  }

  /** The first object of this name, in any letter case. */
  object(objectName: string): MapObject | undefined {
    const found = host<object | undefined>('object', objectName);
    return found && mapObject(found);
  }

  /** Any place on the main island, each as likely as another. */
  randomPlace(): Vector {
    return host('randomPlace');
  }

  /** A place within `radius` of `centre`, to which a short way leads from there. */
  randomPlaceNear(centre: Point, radius: number): Vector {
    return host('randomPlaceNear', centre, radius);
  }

  /** Has the rules' `pathFound` called once, with `token` and the shortest path. */
  findPath(from: Point, to: Point, token: number): void {
    host('findPath', from, to, token);
  }

  /** The names of the doors. All are open at first. */
  get doors(): string[] {
    return host('doors');
  }

  isShut(door: string): boolean {
    return host('isShut', door);
  }

  shutDoor(door: string): void {
    host('shutDoor', door);
  }

  openDoor(door: string): void {
    host('openDoor', door);
  }
}

export const terrain = new Terrain();
name('map', terrain);
name('MapObject', MapObject);
