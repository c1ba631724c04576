//! Recognises `key=value` and `key: value` in text, and chooses what of the value to mask.

use std::ops::Range;

use super::code::{self, Bare};
use super::edit::{Edit, part, tail};
use super::extent::{self, QUOTES, Reach};
use super::fields::{self, FieldNames};
use super::key::Key;
use super::{Kind, pair, placeholder, prose, vocabulary};

/// How much of a value is read to judge it. A value that is spared is read again, so this keeps the scan linear.
const MAX_JUDGED_BYTES: usize = 320;
/// The same for the members nested under a key. A longer block is masked.
const MAX_JUDGED_BLOCK_BYTES: usize = 2048;
/// Keys whose value names a secret in Kubernetes or in a build server.
const NAMING_KEYS: [&str; 5] =
    ["existingsecret", "existingsecretkey", "fromsecret", "imagepullsecret", "tlssecret"];

pub(super) enum Masked {
    Value {
        edit: Edit,
        /// Where scanning goes on.
        next: usize,
        /// Quotes or brackets show where the value ends.
        is_delimited: bool,
    },
    /// The value is an expression or a template, and these are the literals in it.
    Parts(Vec<Edit>),
}

/// A listed key with its separator.
struct Assignment<'a> {
    text: &'a str,
    key: Key<'a>,
    kind: &'a Kind,
    separator: &'a str,
    /// Where the separator ends.
    after: usize,
}

/// The value after the separator at `at`, if the key before it is listed.
pub(super) fn value_at(text: &str, at: usize, fields: &FieldNames) -> Option<Masked> {
    let separator = separator(tail(text, at))?;
    let key = Key::before(text, at)?;
    let after = at + separator.len();
    let kind = fields
        .kind_of(key.words)
        .or_else(|| fields.kind_of(key.after_escape()?))
        .or_else(|| fields.kind_of(key.without_variant()?))
        .or_else(|| pair::field_in_text(&key, tail(text, after), fields))
        .or_else(|| {
            let is_setting = !key.is_quoted() && matches!(separator, ":" | "=" | ":=");
            fields.kind_by_value(key.name(), tail(text, after)).filter(|_| is_setting)
        })?;
    let assignment = Assignment { text, key, kind, separator, after };
    match separator {
        ">" => assignment.element(),
        "%3D" | "%3d" => {
            assignment.plain(after..after + extent::encoded_parameter(tail(text, after)))
        }
        // The userinfo of a URL, where the detector knows the end better, and `${NAME:-default}`.
        ":" if assignment.key.lead.ends_with("://") || assignment.key.is_operand() => None,
        _ if assignment.key.lead.ends_with("${") => {
            assignment.literals(assignment.key.lead.len() - "${".len())
        }
        _ => assignment.value(),
    }
}

/// The value of a listed key in double quotes. JSON stays valid, whatever the value's type.
pub(super) fn json_value_at(text: &str, key: Key, colon: usize, kind: &Kind) -> Option<Masked> {
    if key.is_operand() {
        return None;
    }
    let rest = tail(text, colon + 1).trim_ascii_start();
    let start = text.len() - rest.len();
    let assignment = Assignment { text, key, kind, separator: ":", after: colon + 1 };
    let length = match rest.bytes().next()? {
        b'"' => return assignment.quoted(start),
        b'{' if rest.starts_with("{{") => return assignment.value(),
        b'{' | b'[' => Some(extent::bracketed(rest, true))
            .filter(|end| !assignment.is_declared(start..start + end))?,
        _ => match extent::json_scalar(rest) {
            Some("null") => return None,
            Some("true" | "false") if fields::is_flag(assignment.key.words, kind) => return None,
            Some(scalar) => scalar.len(),
            None => return assignment.value(),
        },
    };
    let edit = Edit::mask_as_string(start..start + length, kind.clone());
    Some(Masked::Value { edit, next: start + length, is_delimited: true })
}

/// The string that a setter is called with, as in `setPassword("a")` and `.password("a")`.
pub(super) fn argument_at(text: &str, bracket: usize, fields: &FieldNames) -> Option<Masked> {
    if !tail(text, bracket + 1).starts_with(['"', '\'']) {
        return None;
    }
    let key = Key::before(text, bracket).filter(|key| key.gap.is_empty())?;
    let (is_method, name) =
        key.name().rsplit_once('.').map_or((false, key.name()), |it| (true, it.1));
    let kind = fields.kind_of(name)?;
    let has_verb =
        vocabulary::of(name).next().is_some_and(|verb| vocabulary::is_among(verb, "set with"));
    let is_setter = has_verb || is_method && name == "password";
    let assignment = Assignment { text, key, kind, separator: "(", after: bracket + 1 };
    is_setter.then(|| assignment.quoted(bracket + 1))?
}

/// The string at `start`, as the value of a key that has no separator.
pub(super) fn string_of(text: &str, key: Key, kind: &Kind, start: usize) -> Option<Masked> {
    Assignment { text, key, kind, separator: " ", after: start }.quoted(start)
}

fn separator(rest: &str) -> Option<&'static str> {
    Some(match rest.as_bytes() {
        [b':', b':', ..] | [b'=', b'=', b' ' | b'=', ..] => return None,
        [b'=', b'>', ..] => "=>",
        [b':', b'=', ..] => ":=",
        [b':', ..] => ":",
        [b'=', ..] => "=",
        [b'>', ..] => ">",
        [b'%', b'3', b'D', ..] => "%3D",
        [b'%', b'3', b'd', ..] => "%3d",
        _ => return None,
    })
}

impl Assignment<'_> {
    fn value(&self) -> Option<Masked> {
        let is_colon = self.separator == ":";
        let rest = tail(self.text, self.after);
        let rest = rest.strip_prefix("** ").unwrap_or(rest);
        let is_spaced = rest.starts_with([' ', '\t']);
        let rest = self.continued(rest.trim_start_matches([' ', '\t']));
        let start = self.text.len() - rest.len();
        if is_colon && let Some(content) = extent::after_tags(rest) {
            let value = part(rest, content.clone());
            let is_spared = value.len() <= MAX_JUDGED_BYTES && prose::is_harmless(value);
            return self.plain(start + content.start..start + content.end).filter(|_| !is_spared);
        }
        let enclosing = self.key.enclosing_quote();
        if enclosing.is_some_and(|quote| rest.starts_with(quote)) || self.ends_string(rest) {
            return None;
        }
        if let Some(prefix) = extent::string_prefix(rest) {
            return self.quoted(start + prefix);
        }
        if is_colon
            && let Some(indent) = self.key.indent()
            && let Some(block) = extent::yaml_block(rest, indent)
        {
            let block = start + block.start..start + block.end;
            let is_template = part(self.text, block.clone())
                .lines()
                .skip(1)
                .all(|line| line.trim_start().starts_with("{{"));
            let is_spared = if rest.starts_with(['|', '>']) {
                is_template
            } else {
                self.is_declared(block.clone())
            };
            return self.plain(block).filter(|_| !is_spared);
        }
        let reach = self.key.reach(is_colon);
        if is_spaced && reach == Reach::Parameter {
            return None;
        }
        let line = extent::first_line(extent::first_bytes(rest, MAX_JUDGED_BYTES));
        let bare = Bare { key: &self.key, separator: self.separator, is_spaced, reach, rest, line };
        let value = part(line, 0..extent::unquoted(line, reach, enclosing));
        if placeholder::starts(line) || bare.is_code() {
            return self.literals(start);
        }
        let is_bracket = rest.starts_with(['{', '[']);
        if !is_bracket && self.is_no_value(&bare, value) {
            return None;
        }
        let value = part(rest, 0..extent::unquoted(rest, reach, enclosing));
        let has_comments = matches!(reach, Reach::Line | Reach::Variable);
        let value = prose::before_comment(value).filter(|_| has_comments).unwrap_or(value);
        let range = start..start + value.len();
        self.plain(range.clone()).filter(|_| !(is_bracket && self.is_declared(range)))
    }

    fn is_no_value(&self, bare: &Bare, value: &str) -> bool {
        let is_sign = value.len() <= 2 && !value.contains(char::is_alphanumeric);
        let is_escape = ["\\n", "\\r", "\\t"].iter().any(|it| {
            value.strip_prefix(it).is_some_and(|after| !after.starts_with(char::is_alphanumeric))
        });
        is_sign
            || is_escape
            || bare.is_spaced && value.starts_with("# ")
            || vocabulary::is_status(value) && super::is_always_on(self.kind.name())
            || value == "null"
            // A permission of a GitHub workflow.
            || self.key.name() == "id-token" && matches!(value.split(' ').next(), Some("read" | "write" | "none"))
            || prose::is_documentation(bare)
            || self.kind.is_secret()
                && (prose::describes(bare, value) || self.names_a_secret(value))
    }

    /// Passes on to the next line if a formatter has moved the string of `password =` there.
    fn continued<'t>(&self, rest: &'t str) -> &'t str {
        let next_line = rest.strip_prefix("\r\n").or(rest.strip_prefix('\n'));
        let is_assignment = self.separator == "=" && self.key.gap.ends_with(' ');
        let indented = next_line.filter(|line| is_assignment && line.starts_with([' ', '\t']));
        let string = indented.map(|line| line.trim_start_matches([' ', '\t']));
        string.filter(|string| string.starts_with(QUOTES)).unwrap_or(rest)
    }

    /// Whether the quote that follows closes a string around the key, as in `'Your password: ' + x`.
    fn ends_string(&self, rest: &str) -> bool {
        let mut next = rest.chars();
        next.next().is_some_and(|quote| QUOTES.contains(&quote) && self.key.is_inside(quote))
            && next.next().is_none_or(|c| c.is_whitespace() || "),;:+.%$]}".contains(c))
    }

    fn quoted(&self, start: usize) -> Option<Masked> {
        let (content, length) = extent::quoted(tail(self.text, start));
        let content = start + content.start..start + content.end;
        let literal = part(self.text, content.clone());
        if literal.len() <= MAX_JUDGED_BYTES {
            if literal.trim_matches(QUOTES).is_empty()
                || self.kind.is_secret() && self.names_a_secret(literal)
            {
                return None;
            }
            let is_command = tail(self.text, start).starts_with('`')
                && literal.split_once(' ').is_some_and(|(program, _)| {
                    vocabulary::is_wordy(program)
                        && self.separator == "="
                        && self.key.gap.is_empty()
                });
            let is_harmless =
                if self.kind.is_secret() { prose::is_harmless } else { placeholder::starts };
            if is_command || is_harmless(literal) {
                let default = placeholder::default(literal)?;
                return self.parts(content.start, vec![default]);
            }
        }
        let edit = Edit::mask(content, self.kind.clone());
        Some(Masked::Value { edit, next: start + length, is_delimited: true })
    }

    /// Whether the value is the name of a secret, as in `CLIENT_SECRET = "client_secret"`.
    fn names_a_secret(&self, value: &str) -> bool {
        let key = self.key.name();
        let is_constant = self.key.gap.ends_with(' ') || self.separator == ">";
        let is_label = self.separator != "="
            && value.starts_with(char::is_uppercase)
            && value.contains(char::is_lowercase);
        let is_compound = vocabulary::of(value).nth(1).is_some();
        let is_variable = value.contains('_')
            && !value.contains(char::is_lowercase)
            && vocabulary::mentions_credential(value)
            && !vocabulary::sounds_like_a_password(value);
        vocabulary::is_wordy(value)
            && (NAMING_KEYS.iter().any(|name| fields::ends_in_words(key, name))
                || is_variable
                || key.ends_with("Token") && value.bytes().all(|b| b.is_ascii_uppercase())
                || value.eq_ignore_ascii_case("authorization")
                || is_constant && value.ends_with("_token")
                || (is_constant && is_compound || is_label) && fields::ends_in_name(key, value))
    }

    /// The text of an element: `<password>`, `<password type="a">` or `<item name="password">`.
    fn element(&self) -> Option<Masked> {
        let is_named = self.key.is_quoted() && pair::is_name_attribute(self.key.lead);
        let content = if self.key.names_tag("<") || is_named {
            let content = extent::element(tail(self.text, self.after));
            self.after + content.start..self.after + content.end
        } else if self.key.names_tag("</") {
            extent::element_with_attributes(self.key.lead, self.key.words)?
        } else {
            return None;
        };
        let value = part(self.text, content.clone()).trim();
        let is_spared = value.len() <= MAX_JUDGED_BYTES
            && (value.is_empty()
                || placeholder::starts(value)
                || self.kind.is_secret()
                    && (vocabulary::is_status(value) || self.names_a_secret(value)));
        self.plain(content).filter(|_| !is_spared)
    }

    fn is_declared(&self, block: Range<usize>) -> bool {
        let block = part(self.text, block);
        block.len() <= MAX_JUDGED_BLOCK_BYTES
            && self.kind.is_secret()
            && (prose::declares(block)
                || block.starts_with(['{', '[']) && code::holds_only_names(block))
    }

    /// The literals in the expression or the template at `start`.
    fn literals(&self, start: usize) -> Option<Masked> {
        let rest = tail(self.text, start);
        let line = extent::first_line(extent::first_bytes(rest, MAX_JUDGED_BYTES));
        let is_in_string = QUOTES.iter().any(|quote| self.key.is_inside(*quote));
        match placeholder::default(line) {
            Some(default) => self.parts(start, vec![default]),
            None if is_in_string || line.starts_with(['$', '%']) => None,
            None => self.parts(start, code::literals(rest)),
        }
    }

    fn parts(&self, start: usize, ranges: Vec<Range<usize>>) -> Option<Masked> {
        let edit =
            |at: Range<usize>| Edit::mask(start + at.start..start + at.end, self.kind.clone());
        Some(Masked::Parts(ranges.into_iter().map(edit).collect()))
    }

    fn plain(&self, range: Range<usize>) -> Option<Masked> {
        (!range.is_empty()).then(|| Masked::Value {
            next: range.end,
            edit: Edit::mask(range, self.kind.clone()),
            is_delimited: false,
        })
    }
}
