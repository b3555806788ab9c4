// Options that several commands have.
import { Option } from "commander";

/** The first format is the default. */
export const outputOption = (formats = ["text", "json"]): Option =>
  new Option("-o, --output <format>", "how to print").choices(formats).default(formats[0]);

/** One of the options that say which deployment or sandbox is meant. */
export const targetOption = (flags: string, help: string, variable: string): Option =>
  new Option(flags, help).env(variable).helpGroup("Which Joinery:");

/** Parses an option that can be repeated. */
export const collect = (value: string, earlier: string[] = []) => [...earlier, value];
