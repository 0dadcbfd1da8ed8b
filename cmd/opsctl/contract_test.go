//go:build unix

package main

//go:generate go test -run TestFlagsAndFieldsStayCompatible -update

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/snapshot"
	"github.com/opkit/opkit/registry"
)

// documents has what each command prints with --json, as a type or as a command line to try.
// Only a type shows the fields that are left out when empty.
var documents = map[string][]any{
	"backends":       {[]opkit.BackendInfo{}},
	"bench":          {benchResult{}, []benchResult{}},
	"bench --calls":  {callsBench{}},
	"bench MODEL":    {modelBench{}},
	"describe":       {opJSON{}, "describe linear"},
	"describe MODEL": {modelJSON{}},
	"doctor":         {diagnosis{}},
	"explain":        {opkit.Explanation{}, "explain relu x=[1]"},
	"explain MODEL":  {planJSON{}},
	"infer":          {"infer relu x=float32[1]"},
	"install":        {installJSON{}},
	"list":           {[]registry.Key{}, "list relu"},
	"new-backend":    {"new-backend mine --opkit-dir CHECKOUT"},
	"replay":         {replayJSON{}},
	"rollback":       {undoJSON{}},
	"reload":         {opkit.BackendInfo{}},
	"run":            {runResult{}, "run relu x=[1]"},
	"serve":          {serveJSON{}},
	"soak":           {soakResult{}},
	"test":           {testJSON{}},
	"uninstall":      {undoJSON{}},
	"top":            {topView{}},
	"unload":         {unloadJSON{}},
	"version":        {"version"},
	"on failure":     {"run no_such_op"},
}

func TestFlagsAndFieldsStayCompatible(t *testing.T) {
	checkout, _ := filepath.Abs("../..")
	t.Setenv("OPKIT_BACKEND_PATH", "")
	t.Chdir(t.TempDir())
	root := (&app{}).rootCommand()
	lines := flagsOf(root)
	for _, command := range root.Commands() {
		if name := command.Name(); *snapshot.Update && documents[name] == nil && name != "help" && name != "completion" {
			t.Errorf("add what %s prints to documents", name)
		}
	}
	for name, sources := range documents {
		note := func(path, kind string) { lines = append(lines, fmt.Sprintf("%s: json %s %s", name, path, kind)) }
		for _, source := range sources {
			line, isCommand := source.(string)
			if !isCommand {
				declaredFields(reflect.TypeOf(source), "$", note)
				continue
			}
			args := strings.Fields(line + " --json")
			if i := slices.Index(args, "CHECKOUT"); i >= 0 {
				args[i] = checkout
			}
			var out bytes.Buffer
			var document any
			status := execute(t.Context(), args, &out, io.Discard)
			if err := json.Unmarshal(out.Bytes(), &document); err != nil || (status != 0) != (name == "on failure") {
				t.Fatalf("opsctl %s gave the status %d and %s", line, status, &out)
			}
			printedFields(document, "$", func(path, kind string) { note(path, kind+", printed") })
		}
	}
	snapshot.Check(t, filepath.Join(checkout, "cmd/opsctl/testdata/contract/released.txt"), lines)
}

func flagsOf(command *cobra.Command) []string {
	name := strings.TrimPrefix(command.CommandPath(), "opsctl ")
	lines := []string{name + ": command"}
	for _, alias := range command.Aliases {
		lines = append(lines, name+": alias "+alias)
	}
	command.LocalFlags().VisitAll(func(f *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("%s: flag --%s %s", name, f.Name, f.Value.Type()))
		if f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s: flag -%s is --%s", name, f.Shorthand, f.Name))
		}
		if command.PersistentFlags().Lookup(f.Name) != nil {
			lines = append(lines, fmt.Sprintf("%s: flag --%s is inherited", name, f.Name))
		}
	})
	for _, sub := range command.Commands() {
		lines = append(lines, flagsOf(sub)...)
	}
	return lines
}

func declaredFields(kind reflect.Type, path string, note func(path, kind string)) {
	switch k := kind.Kind(); {
	case k == reflect.String || kind.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		note(path, "string")
	case k == reflect.Bool:
		note(path, "bool")
	case k == reflect.Interface:
		note(path, "any")
	case k == reflect.Pointer:
		declaredFields(kind.Elem(), path, note)
	case k == reflect.Slice || k == reflect.Array:
		declaredFields(kind.Elem(), path+"[]", note)
	case k == reflect.Map:
		declaredFields(kind.Elem(), path+".*", note)
	case k == reflect.Struct:
		for field := range kind.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.Anonymous && name == "" {
				declaredFields(field.Type, path, note)
			} else if field.IsExported() && name != "-" {
				member := path + "." + cmp.Or(name, field.Name)
				if declaredFields(field.Type, member, note); !strings.Contains(options, "omit") {
					note(member, "is always there")
				}
			}
		}
	default:
		note(path, "number")
	}
}

func printedFields(document any, path string, note func(path, kind string)) {
	switch v := document.(type) {
	case map[string]any:
		for name, member := range v {
			printedFields(member, path+"."+name, note)
		}
	case []any:
		for _, element := range v {
			printedFields(element, path+"[]", note)
		}
	case float64:
		note(path, "number")
	case string, bool:
		note(path, fmt.Sprintf("%T", v))
	}
}
