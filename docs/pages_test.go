// These tests hold every Markdown page of the project to what it shows. Each fenced block that names a language is one of:
//
//	console        its "$ " lines are run, and must print the lines under them; "..." stands for anything
//	sh             it is run, and must succeed
//	a file         it follows "Write `FILE`:", and is written for the commands after it
//	go             its lines stand, in this order, in one declaration of a Go file, such as examples_test.go
//
// A comment before a block makes an exception: <!-- in the checkout --> for one that builds or downloads, which runs
// only with OPKIT_SLOW_PAGES=1, and <!-- not run: WHY --> for the few that a test cannot run.
package docs_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// read returns the project's files with an extension, by path. It leaves out what git does not track, such as
// a downloaded model's README, whose commands must not run. In an archive, with no git, all files count.
func read(extension string) map[string]string {
	checkout, files := os.DirFS(".."), map[string]string{}
	listing, _ := exec.Command("git", "-C", "..", "ls-files", "-z").Output()
	tracked := strings.Split(string(listing), "\x00")
	return must(files, fs.WalkDir(checkout, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case path.Ext(name) == extension && (len(listing) == 0 || slices.Contains(tracked, name)):
			files[name] = string(must(fs.ReadFile(checkout, name)))
		}
		return nil
	}))
}

type block struct {
	language, text, file string
	inCheckout           bool
}

func (b block) isCommands() bool { return b.language == "console" || b.language == "sh" }

// blocksOf leaves out diagrams, which name no language, and the blocks that are not run.
func blocksOf(page string) (blocks []block) {
	fenced := regexp.MustCompile("(?ms)(?:rite `([^`]+)`:\n\n|^<!-- ([^\n]+) -->\n)?^ *```(\\w*)\n(.*?)^ *```$")
	for _, found := range fenced.FindAllStringSubmatch(page, -1) {
		if file, note, language := found[1], found[2], found[3]; language != "" && !strings.HasPrefix(note, "not run: ") {
			blocks = append(blocks, block{language, found[4], file, note == "in the checkout"})
		}
	}
	return blocks
}

// codeLines drops comments, spacing and blank lines.
func codeLines(code string) (lines []string) {
	for line := range strings.Lines(code) {
		line, _, _ = strings.Cut(" "+strings.Join(strings.Fields(line), " "), " //")
		if line != "" && line != " " {
			lines = append(lines, line)
		}
	}
	return lines
}

func isExcerpt(part, whole []string) bool {
	for _, line := range whole {
		if len(part) > 0 && line == part[0] {
			part = part[1:]
		}
	}
	return len(part) == 0
}

func TestCodeIsFromGoFiles(t *testing.T) {
	var declarations [][]string
	for _, code := range read(".go") {
		for declaration := range strings.SplitAfterSeq(code, "\n}\n") {
			declarations = append(declarations, codeLines(declaration))
		}
	}
	checked := 0
	for name, page := range read(".md") {
		for _, b := range blocksOf(page) {
			if b.isCommands() || b.file != "" {
				continue
			}
			checked++
			lines := codeLines(b.text)
			if b.language != "go" || !slices.ContainsFunc(declarations, func(d []string) bool { return isExcerpt(lines, d) }) {
				t.Errorf("%s shows code that nothing tests:\n%s", name, b.text)
			}
		}
	}
	if checked == 0 {
		t.Error("no page shows code")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, link, notInAnchor := read(".md"), regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`), regexp.MustCompile(`[^\w\n# -]`)
	code := regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	for name, page := range pages {
		for _, found := range link.FindAllStringSubmatch(code.ReplaceAllString(page, ""), -1) {
			target := name
			if found[1] != "" {
				target = path.Join(path.Dir(name), found[1])
			}
			_, err := os.Stat(path.Join("..", target))
			anchors := strings.NewReplacer("# ", "#", " ", "-").Replace(notInAnchor.ReplaceAllString(strings.ToLower(pages[target]), ""))
			if generated := name == "internal/tool/opgen/headers.md"; !generated && (err != nil || found[2] != "" && !strings.Contains(anchors, found[2]+"\n")) {
				t.Errorf("%s links to %s%s", name, target, found[2])
			}
		}
	}
}
