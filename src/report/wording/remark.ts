/** A labelled line of a report. Like all wording, its text is raw: each format escapes it in its own way. */
export interface Remark {
  label: string;
  text: string;
  tone?: 'good' | 'caution' | 'bad';
}

/** Follows a count of what a format left out. */
export const JSON_HAS_ALL = '; -o json has all';
