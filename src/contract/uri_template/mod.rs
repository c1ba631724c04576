//! RFC 6570 templates with string variables, read in both directions. A URI is taken apart so that
//! its variables can be checked, then rebuilt, so that the upstream reads what was checked.

mod expression;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use regex::Regex;
use serde_json::{Value, json};

use self::expression::Expression;
use super::schema::quoted;
use crate::model::Object;

const MAX_TEMPLATE_BYTES: usize = 2048;
const MAX_URI_BYTES: usize = 8192;

#[derive(Debug, Clone)]
pub struct UriTemplate {
    parts: Vec<Part>,
    pattern: Regex,
}

#[derive(Debug, Clone)]
enum Part {
    Literal(String),
    Expression(Expression),
}

impl UriTemplate {
    pub fn parse(template: &str) -> Result<Self, String> {
        if template.len() > MAX_TEMPLATE_BYTES {
            return Err(format!("the template is longer than {MAX_TEMPLATE_BYTES} bytes"));
        }
        let parts = split(template)?;
        let pattern: String = (parts.iter())
            .map(|part| match part {
                Part::Literal(text) => regex::escape(text),
                Part::Expression(expression) => expression.pattern(),
            })
            .collect();
        let pattern = Regex::new(&format!("^{pattern}$"))
            .map_err(|_| "the template has too many variables".to_owned())?;
        let template = Self { parts, pattern };
        let mut seen = HashSet::new();
        let repeated =
            template.expressions().flat_map(Expression::names).find(|name| !seen.insert(*name));
        if let Some(name) = repeated {
            return Err(format!("the template uses {} twice", quoted(name)));
        }
        Ok(template)
    }

    /// An input schema with each variable as a string argument.
    pub fn schema(&self) -> Value {
        let names = self.expressions().flat_map(Expression::names);
        let properties: Object =
            names.map(|name| (name.to_owned(), json!({ "type": "string" }))).collect();
        let required = self.expressions().filter(|expression| expression.is_required());
        let required: Vec<&str> = required.flat_map(Expression::names).collect();
        json!({ "type": "object", "properties": properties, "required": required })
    }

    /// The decoded variables of a URI that fits the template.
    pub fn matches(&self, uri: &str) -> Option<Object> {
        let variables = (uri.len() <= MAX_URI_BYTES).then(|| self.read(uri))??;
        // Escaping can move the borders between variables, and the upstream would then read others.
        (self.read(&self.expand(&variables))? == variables).then_some(variables)
    }

    fn read(&self, uri: &str) -> Option<Object> {
        let captures = self.pattern.captures(uri)?;
        let mut groups = captures.iter().skip(1).map(|group| group.map(|found| found.as_str()));
        let mut variables = Object::new();
        for expression in self.expressions() {
            expression.read(&mut groups, &mut variables)?;
        }
        Some(variables)
    }

    pub fn expand(&self, variables: &Object) -> String {
        let expand = |part: &Part| match part {
            Part::Literal(text) => text.clone(),
            Part::Expression(expression) => expression.expand(variables),
        };
        self.parts.iter().map(expand).collect()
    }

    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.parts.iter().filter_map(|part| match part {
            Part::Expression(expression) => Some(expression),
            Part::Literal(_) => None,
        })
    }
}

fn split(template: &str) -> Result<Vec<Part>, String> {
    let mut parts = Vec::new();
    let mut rest = template;
    while !rest.is_empty() {
        let Some(opened) = rest.strip_prefix('{') else {
            let (literal, after) = rest.split_at(rest.find('{').unwrap_or(rest.len()));
            if literal.contains('}') {
                return Err("the template has a `}` without a `{`".to_owned());
            }
            parts.push(Part::Literal(literal.to_owned()));
            rest = after;
            continue;
        };
        let (inside, after) = opened.split_once('}').ok_or("the template has an unclosed `{`")?;
        let expression = Expression::parse(inside)?;
        match parts.last_mut() {
            Some(Part::Expression(query)) if query.is_continued_by(&expression) => {
                query.extend(expression);
            }
            _ => parts.push(Part::Expression(expression)),
        }
        rest = after;
    }
    Ok(parts)
}
