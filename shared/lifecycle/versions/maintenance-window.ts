import type { MaintenanceWindow } from "../../model/ledger/versions.ts";
import { DAY, HOUR, MINUTE } from "../../util/time.ts";

const WEEKDAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const WEEKS = ["First", "Second", "Third", "Fourth"];

/** `HH:mm`, with or without a sign. */
function clockMs(text: string): number {
  const [hours = NaN, minutes = NaN] = text.replace(/^[+-]/, "").split(":").map(Number);
  return (text.startsWith("-") ? -1 : 1) * (hours * HOUR + minutes * MINUTE);
}

/** Days since 1970. */
const dayOf = (date: string): number => Date.parse(date.slice(0, 10)) / DAY;
const dateOf = (day: number) => new Date(day * DAY);
const monthOf = (day: number): number => dateOf(day).getUTCFullYear() * 12 + dateOf(day).getUTCMonth();

/** A window that cannot be understood is never open. */
export function isOpen(window: MaintenanceWindow, nowMs: number): boolean {
  const localMs = nowMs + clockMs(window.utcOffset ?? "+00:00");
  const today = Math.floor(localMs / DAY);
  if (window.notAllowedDates?.some(({ start, end }) => today >= dayOf(start) && today <= dayOf(end))) return false;
  // Yesterday's may run past midnight.
  return [today - 1, today].some((day) => {
    const sinceMs = localMs - day * DAY - clockMs(window.startTime);
    return sinceMs >= 0 && sinceMs < window.durationHours * HOUR && opensOn(window, day);
  });
}

/** Intervals count from the first day that fits the schedule, on or after `startDate`. */
function opensOn({ schedule, startDate }: MaintenanceWindow, day: number): boolean {
  const { daily, weekly, absoluteMonthly, relativeMonthly } = schedule;
  const fits = (each: number): boolean => {
    const [weekday, dayOfMonth] = [WEEKDAYS[dateOf(each).getUTCDay()], dateOf(each).getUTCDate()];
    if (weekly) return weekday === weekly.dayOfWeek;
    if (absoluteMonthly) return dayOfMonth === absoluteMonthly.dayOfMonth;
    if (!relativeMonthly) return Boolean(daily);
    const weeks = [WEEKS[Math.floor((dayOfMonth - 1) / 7)], monthOf(each + 7) > monthOf(each) && "Last"];
    return weekday === relativeMonthly.dayOfWeek && weeks.includes(relativeMonthly.weekIndex);
  };
  let first = startDate ? dayOf(startDate) : 0;
  if (!(day >= first) || !fits(day)) return false;
  while (!fits(first)) first++;
  const monthly = absoluteMonthly ?? relativeMonthly;
  if (monthly) return (monthOf(day) - monthOf(first)) % monthly.intervalMonths === 0;
  return (day - first) % (weekly ? 7 * weekly.intervalWeeks : daily!.intervalDays) === 0;
}
