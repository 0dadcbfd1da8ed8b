package onnxtext

import (
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opkit/opkit/attr"
)

type parser struct {
	lines     []string
	words     []string // what is left of the current line
	opsets    []Message
	functions Message // fields of the model
	literals  int
}

// fields says how a graph differs from a function's body.
type fields struct {
	node, output protowire.Number
	isFunction   bool
}

var (
	graphFields    = fields{node: 1, output: 12}
	functionFields = fields{node: 7, output: 5, isFunction: true}
)

func (p *parser) word() (word string) {
	if len(p.words) > 0 {
		word, p.words = p.words[0], p.words[1:]
	}
	return word
}

// graph reads up to a closing brace, or the end.
func (p *parser) graph(f fields) (g Message) {
	for len(p.lines) > 0 {
		line, _, _ := strings.Cut(p.lines[0], "#")
		p.lines, p.words = p.lines[1:], strings.Fields(line)
		switch first := p.word(); first {
		case "":
		case "}":
			return g
		case "opset":
			p.opset()
		case "function":
			p.function()
		case "input":
			g = g.Bytes(11, p.port())
		case "const":
			g = g.Bytes(5, Tensor(p.word(), must(attr.ParseLiteral(p.word()))))
		case "output":
			if f.isFunction {
				g = g.Text(f.output, p.word())
			} else {
				g = g.Bytes(f.output, p.port())
			}
		default:
			g = append(g, p.node(first, f)...)
		}
	}
	return g
}

func (p *parser) opset() {
	domain := ""
	if len(p.words) == 2 {
		domain = p.word()
	}
	p.opsets = append(p.opsets, Message{}.Text(1, domain).Int(2, must(strconv.Atoi(p.word()))))
}

func (p *parser) port() Message {
	port := Message{}.Text(1, p.word())
	if text := p.word(); text != "" {
		port = port.Bytes(2, valueType(text))
	}
	return port
}

func (p *parser) op() (domain, op, overload string) {
	parts := strings.Split(p.word(), ":")
	if len(parts) == 1 {
		return "", parts[0], ""
	}
	return parts[0], parts[1], strings.Join(parts[2:], ":")
}

func (p *parser) function() {
	domain, op, overload := p.op()
	f := Message{}.Text(10, domain).Text(1, op).Text(13, overload)
	for word := p.word(); word != "{" && word != ""; word = p.word() {
		if name, text, isAttribute := strings.Cut(word, "="); isAttribute {
			f = f.Bytes(11, p.attribute(name, text))
		} else {
			f = f.Text(4, word)
		}
	}
	f = append(f, p.graph(functionFields)...)
	for _, opset := range p.opsets {
		f = f.Bytes(9, opset)
	}
	p.functions = append(p.functions, Message{}.Bytes(25, f)...)
}

// node returns fields of a graph: the node, which is named after its outputs, and its literals.
func (p *parser) node(outputs string, f fields) (g Message) {
	if p.word() != "=" {
		panic("onnxtext: want = after " + outputs)
	}
	domain, op, overload := p.op()
	n := Message{}.Text(3, "make_"+outputs).Text(7, domain).Text(4, op).Text(8, overload)
	for _, name := range splitList(outputs) {
		n = n.Text(2, orAbsent(name))
	}
	for word := p.word(); word != ""; word = p.word() {
		if name, err := strconv.Unquote(word); err == nil {
			n = n.Text(1, name)
		} else if name, text, isAttribute := strings.Cut(word, "="); isAttribute {
			n = n.Bytes(5, p.attribute(name, text))
		} else if l, err := attr.ParseLiteral(word); err == nil && strings.ContainsAny(word, ":[") {
			p.literals++
			name := "literal_" + strconv.Itoa(p.literals)
			g, n = append(g, p.literal(name, l, f)...), n.Text(1, name)
		} else {
			n = n.Text(1, orAbsent(word))
		}
	}
	return g.Bytes(f.node, n)
}

func (p *parser) literal(name string, l attr.Literal, f fields) Message {
	if !f.isFunction {
		return Initializer(Tensor(name, l))
	}
	value := Message{}.Text(1, "value").Int(20, 4).Bytes(5, Tensor("", l))
	return Message{}.Bytes(f.node, Message{}.Text(4, "Constant").Text(2, name).Bytes(5, value))
}

func orAbsent(name string) string {
	if name == "_" {
		return ""
	}
	return name
}

func (p *parser) attribute(name, text string) Message {
	a := Message{}.Text(1, name)
	switch {
	case text == "{":
		return a.Int(20, 5).Bytes(6, p.graph(graphFields))
	case text[0] == '@':
		return a.Text(21, text[1:])
	case text[0] == '<':
		return a.Int(20, 13).Bytes(14, valueType(strings.Trim(text, "<>")))
	case text[0] == '[':
		return items(a, splitList(strings.Trim(text, "[]")), 5)
	case text[0] != '"' && strings.ContainsAny(text, ":["):
		return a.Int(20, 4).Bytes(5, Tensor("", must(attr.ParseLiteral(text))))
	case text[0] == '"':
		return a.Int(20, 3).Text(4, must(strconv.Unquote(text)))
	}
	return items(a, []string{text}, 0)
}

// items adds floats, ints or strings. For a list, the kind and the field are both 5 higher than for one value.
func items(a Message, texts []string, shift protowire.Number) Message {
	kind, all := 2, strings.Join(texts, "")
	if strings.Contains(all, `"`) {
		kind = 3
	} else if strings.ContainsAny(all, ".en") {
		kind = 1
	}
	for _, text := range texts {
		switch kind {
		case 1:
			a = a.Float(2+shift, float32(must(strconv.ParseFloat(text, 32))))
		case 2:
			a = a.Int(3+shift, must(strconv.Atoi(text)))
		case 3:
			a = a.Text(4+shift, must(strconv.Unquote(text)))
		}
	}
	return a.Int(20, kind+int(shift))
}
