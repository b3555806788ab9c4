// The API server also asks for partial objects to be converted, so every step must cope with a missing field.
import { compareText } from "../../util/text.ts";

export type Json = Record<string, unknown>;
export type Path = string[];

export const isJson = (value: unknown): value is Json =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const get = (object: unknown, path: Path): unknown =>
  path.reduce<unknown>((value, key) => (isJson(value) ? value[key] : undefined), object);

/** Undefined removes the field. */
export function set(object: Json, [key = "", ...rest]: Path, value: unknown): void {
  if (rest.length > 0) {
    if (!isJson(object[key]) && value !== undefined) object[key] = {};
    const child = object[key];
    if (isJson(child)) set(child, rest, value);
  } else if (value === undefined) delete object[key];
  else object[key] = value;
}

/** Removes a field and gives its value. */
export function take(object: Json, path: Path): unknown {
  const value = get(object, path);
  set(object, path, undefined);
  return value;
}

export function parseJson(text: unknown): unknown {
  try {
    return typeof text === "string" ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

/** JSON with sorted keys, as equal values must give equal text. */
export const stableJson = (value: unknown): string | undefined =>
  JSON.stringify(value, (_, field: unknown) =>
    isJson(field) ? Object.fromEntries(Object.entries(field).sort(([a], [b]) => compareText(a, b))) : field,
  );

export const annotation = (key: string): Path => ["metadata", "annotations", key];
