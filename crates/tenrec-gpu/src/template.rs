//! WGSL source with placeholders.
//!
//! A placeholder is `$` followed by an identifier. One template can be expanded at either [`VectorWidth`].
//!
//! | Placeholder | Expands to |
//! | --- | --- |
//! | `$load_2` | The function that loads input 2 at the current width. Its argument is an element offset |
//! | `$load_scalar_2` | The function that loads one element of input 2, at either width |
//! | `$load_vec4_2` | The function that loads four elements of input 2, at either width |
//! | `$u32`, `$f32` | That scalar type, or a `vec4` of it |
//! | The `$name` of one of the node's uniforms | Its value |
//! | Any other `$name` | The shader library's function `name`, at the current width |
//!
//! Before that, lowering replaces the placeholders that are a kernel's parameters: [`Template::bind`] with text, and
//! [`Template::repeat_lines`] with the indices of an unrolled loop, such as the row `$m` and the column `$n` of a tile.
//!
//! A `vec4` load takes a multiple of 4. A load past the end of an input returns an unspecified value.
//!
//! A loop must end only by its condition: SwiftShader miscompiles a `return` from a loop that contains another.

/// How many consecutive elements a shader function returns.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum VectorWidth {
    Scalar,
    Vec4,
}

impl VectorWidth {
    /// Returns the widest that divides `len`.
    pub fn for_alignment(len: usize) -> VectorWidth {
        if len.is_multiple_of(4) { VectorWidth::Vec4 } else { VectorWidth::Scalar }
    }

    pub fn element_count(self) -> usize {
        if self == VectorWidth::Vec4 { 4 } else { 1 }
    }

    /// Returns the name of the library function `scalar_name` at this width.
    pub fn get_function_name(self, scalar_name: &str) -> String {
        if self == VectorWidth::Vec4 { format!("{scalar_name}_vec4") } else { scalar_name.into() }
    }

    /// Returns the WGSL type that has this many components of `scalar_type`.
    pub fn get_type_name(self, scalar_type: &str) -> String {
        if self == VectorWidth::Vec4 { format!("vec4<{scalar_type}>") } else { scalar_type.into() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Placeholder<'a> {
    /// A load of the node's input at this index, at a fixed width or at the current one.
    Load(usize, Option<VectorWidth>),
    Type(&'a str),
    Function(&'a str),
}

impl Placeholder<'_> {
    fn parse(name: &str) -> Placeholder<'_> {
        let load = |width| Placeholder::Load(get_input_index(name), width);
        match name {
            "u32" | "f32" => Placeholder::Type(name),
            _ if name.starts_with("load_scalar_") => load(Some(VectorWidth::Scalar)),
            _ if name.starts_with("load_vec4_") => load(Some(VectorWidth::Vec4)),
            _ if name.starts_with("load_") => load(None),
            _ => Placeholder::Function(name),
        }
    }
}

fn get_input_index(name: &str) -> usize {
    name.rsplit('_').next().and_then(|digits| digits.parse().ok()).expect("a load ends with the index of an input")
}

pub(crate) fn is_identifier_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Returns the name of each placeholder in `source`, with the text between it and the next.
fn split_placeholders(source: &str) -> impl Iterator<Item = (&str, &str)> {
    source.split('$').skip(1).map(|rest| rest.split_at(rest.find(|c| !is_identifier_char(c)).unwrap_or(rest.len())))
}

fn parse_placeholders(source: &str) -> impl Iterator<Item = Placeholder<'_>> {
    split_placeholders(source).map(|(name, _)| Placeholder::parse(name))
}

/// Appends `source` to `output`, with each placeholder replaced by what `get_replacement` returns for its name.
fn append_replaced(output: &mut String, source: &str, get_replacement: &mut dyn FnMut(&str) -> String) {
    output.push_str(&source[..source.find('$').unwrap_or(source.len())]);
    for (name, text) in split_placeholders(source) {
        output.push_str(&get_replacement(name));
        output.push_str(text);
    }
}

#[derive(Clone)]
pub(crate) struct Template(String);

impl<S: Into<String>> From<S> for Template {
    fn from(source: S) -> Template {
        Template(source.into())
    }
}

impl Template {
    /// Creates a template from the text of a `.wgsl` file, without its comment lines and indentation.
    pub fn from_file(source: &str) -> Template {
        let lines = source.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//"));
        Template(lines.flat_map(|line| [line, "\n"]).collect())
    }

    pub fn append(self, other: &Template) -> Template {
        Template(self.0 + &other.0)
    }

    /// Replaces each placeholder for whose name `get_replacement` returns text, which may have other placeholders.
    pub fn bind_with(&self, get_replacement: &mut dyn FnMut(&str) -> Option<String>) -> Template {
        let mut bound = String::new();
        append_replaced(&mut bound, &self.0, &mut |name| get_replacement(name).unwrap_or_else(|| format!("${name}")));
        Template(bound)
    }

    /// Replaces the placeholder that has the name of each of `bindings` with its text.
    pub fn bind(&self, bindings: &[(&str, &str)]) -> Template {
        self.bind_with(&mut |name| bindings.iter().find(|binding| binding.0 == name).map(|binding| binding.1.into()))
    }

    /// Like [`Template::bind`], with `u32` literals.
    pub fn bind_constants(&self, constants: &[(&str, usize)]) -> Template {
        let get_value = |name: &str| constants.iter().find(|constant| constant.0 == name).map(|constant| constant.1);
        self.bind_with(&mut |name| get_value(name).map(|value| format!("{value}u")))
    }

    /// For each name and count of `loops`, outermost first, repeats each line that has that placeholder once for every
    /// index. Adjacent placeholders, as in `sum$m$n`, must be in the order of `loops`.
    pub fn repeat_lines(&self, loops: &[(&str, usize)]) -> Template {
        let Some((&(name, count), inner_loops)) = loops.split_first() else { return self.clone() };
        let mut repeated = String::new();
        for line in self.0.lines().map(str::trim) {
            if split_placeholders(line).any(|(other, _)| other == name) {
                let line = Template(format!("{line}\n"));
                repeated.extend((0..count).map(|index| line.bind(&[(name, &index.to_string())]).0));
            } else {
                repeated.extend([line, "\n"]);
            }
        }
        Template(repeated).repeat_lines(inner_loops)
    }

    /// Returns the number of call sites that load the node's input `input_index`.
    pub fn count_load_sites(&self, input_index: usize) -> usize {
        parse_placeholders(&self.0).filter(|site| matches!(*site, Placeholder::Load(i, _) if i == input_index)).count()
    }

    /// Appends the WGSL for `width` to `output`. `get_load_function` names the function that loads an input.
    pub fn expand(
        &self,
        output: &mut String,
        width: VectorWidth,
        mut get_load_function: impl FnMut(usize, VectorWidth) -> String,
    ) {
        append_replaced(output, &self.0, &mut |name| match Placeholder::parse(name) {
            Placeholder::Load(input_index, fixed_width) => get_load_function(input_index, fixed_width.unwrap_or(width)),
            Placeholder::Type(name) => width.get_type_name(name),
            Placeholder::Function(name) => width.get_function_name(name),
        });
    }
}

/// Returns statements that define the `vec4<u32>` variable `name` by evaluating `scalar_expression` for each `lane`.
/// Drivers compile the loop faster than four copies of the expression.
pub(crate) fn emit_lane_loop(name: &str, scalar_expression: &str) -> String {
    format!(
        "var {name} = vec4<u32>();
        for (var lane = 0u; lane < 4u; lane++) {{ {name} = vec4({name}.yzw, {scalar_expression}); }}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(template: &Template, width: VectorWidth) -> String {
        let mut output = String::new();
        template.expand(&mut output, width, |index, width| width.get_function_name(&format!("input{index}")));
        output
    }

    #[test]
    fn expands_at_either_width() {
        let template = Template::from("$Add($load_0(i), $u32($load_scalar_1(i)))");
        assert_eq!(expand(&template, VectorWidth::Scalar), "Add(input0(i), u32(input1(i)))");
        assert_eq!(expand(&template, VectorWidth::Vec4), "Add_vec4(input0_vec4(i), vec4<u32>(input1(i)))");
    }

    #[test]
    fn counts_the_load_sites_of_each_input() {
        let template = Template::from("$load_1(i) + $load_vec4_1(i) + $load_11(i) + load_1(i)");
        assert_eq!([0, 1, 11].map(|index| template.count_load_sites(index)), [0, 2, 1]);
    }

    #[test]
    fn binds_only_the_named_placeholders_of_a_file() {
        let template = Template::from_file("// Uses $size.\n    $size $sized $f32").bind(&[("size", "$u32")]);
        assert_eq!(expand(&template.bind_constants(&[("sized", 3)]), VectorWidth::Scalar), "u32 3u f32\n");
    }

    #[test]
    fn repeats_a_line_only_for_the_tile_indices_that_it_uses() {
        let template = Template::from("a$m;\nb$n;\nc$m$n;\n$max;").repeat_lines(&[("m", 2), ("n", 2)]);
        assert_eq!(expand(&template, VectorWidth::Scalar).replace('\n', ""), "a0;a1;b0;b1;c00;c01;c10;c11;max;");
    }
}
