const NAME = "[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?";
const DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

export const LABEL_KEY = new RegExp(`^(${DNS_LABEL}(\\.${DNS_LABEL})*/)?${NAME}$`);
export const LABEL_VALUE = new RegExp(`^(${NAME})?$`);

/** What comes before the slash; empty when there is none. */
export const domainOf = (key: string): string => key.slice(0, Math.max(0, key.indexOf("/")));

export const isUnder = (key: string, domain: string): boolean => `.${domainOf(key)}`.endsWith(`.${domain}`);

export const isLabelKey = (key: string): boolean =>
  domainOf(key).length <= 253 && key.length - key.indexOf("/") <= 64 && LABEL_KEY.test(key);

export const isLabelValue = (value: string): boolean => value.length <= 63 && LABEL_VALUE.test(value);
