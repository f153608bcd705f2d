//! Writes XML. Every `>` in a value is escaped and there are no comments, so the result cannot hold `]]>]]>`.

use super::Element;

impl Element {
    /// On one line, with nothing added between elements.
    pub fn to_xml(&self) -> String {
        let mut xml = String::new();
        self.write(&mut xml, "", None);
        xml
    }

    /// `depth` is `None` for no indentation.
    fn write(&self, xml: &mut String, inherited: &str, depth: Option<usize>) {
        let (indent, newline) = depth.map_or((String::new(), ""), |depth| ("  ".repeat(depth), "\n"));
        let namespace = if self.namespace.is_empty() { inherited } else { &self.namespace };
        xml.extend([&indent, "<", &self.name]);
        if namespace != inherited {
            xml.extend([" xmlns=\"", &escape(namespace), "\""]);
        }
        self.attributes.iter().for_each(|(name, value)| xml.extend([" ", name, "=\"", &escape(value), "\""]));
        if self.is_leaf() && self.text.is_empty() {
            return xml.extend(["/>", newline]);
        }
        xml.extend([">", &*quick_xml::escape::partial_escape(&self.text).replace('\r', "&#13;")]);
        if !self.is_leaf() {
            *xml += newline;
            self.children.iter().for_each(|child| child.write(xml, namespace, depth.map(|depth| depth + 1)));
            *xml += &indent;
        }
        xml.extend(["</", &self.name, ">", newline]);
    }
}

/// An element on each line, for people and for diffs.
pub(crate) fn pretty(elements: &[Element]) -> String {
    let mut xml = String::new();
    elements.iter().for_each(|element| element.write(&mut xml, "", Some(0)));
    xml
}

/// Safe as text, and between either kind of quotes, where a reader would make a space of a tab or a line break.
pub(crate) fn escape(text: &str) -> String {
    quick_xml::escape::escape(text).replace('\t', "&#9;").replace('\n', "&#10;").replace('\r', "&#13;")
}
