//go:build unix

package discover

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

func TestWatchSeesEveryWayOfReplacingAFile(t *testing.T) {
	const name = "/" + Prefix + "a"
	relink := func(t *testing.T, target, link string) {
		check(t, os.Symlink(target, link+".tmp"))
		check(t, os.Rename(link+".tmp", link))
	}
	// root/bin links to root/v1, whose backend links to root/v1/..data/real.
	for way, replace := range map[string]func(t *testing.T, root string){
		"link's target written": func(t *testing.T, root string) { write(t, root+"/store/real", "new") },
		"renamed in": func(t *testing.T, root string) {
			check(t, os.Rename(write(t, root+"/x", "new"), root+"/bin"+name))
		},
		"installed": func(t *testing.T, root string) {
			check(t, os.Remove(root+"/bin"+name))
			write(t, root+"/bin"+name, "new")
		},
		"data link swapped": func(t *testing.T, root string) {
			relink(t, filepath.Dir(write(t, root+"/next/real", "new")), root+"/v1/..data")
		},
		"folder relinked": func(t *testing.T, root string) {
			relink(t, filepath.Dir(write(t, root+"/v2"+name, "new")), root+"/bin")
		},
		"folder made anew": func(t *testing.T, root string) {
			check(t, os.RemoveAll(root+"/v1"))
			write(t, root+"/v1"+name, "new")
		},
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			root, finder := t.TempDir(), NewFinder()
			write(t, root+"/store/real", "former")
			check(t, os.Mkdir(root+"/v1", 0o755))
			relink(t, "../store", root+"/v1/..data")
			relink(t, "..data/real", root+"/v1"+name)
			relink(t, "v1", root+"/bin")
			scan := func() []File {
				files, _ := finder.Scan(root + "/bin")
				return files
			}

			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			known, replaceOnce := scan(), sync.OnceFunc(func() { replace(t, root) })
			Watch(ctx, []string{root + "/bin"}, func() []File { return known }, func() []File {
				defer replaceOnce() // the folder is being watched by now
				return scan()
			}, func(path string, _ File) {
				if content, _ := os.ReadFile(path); string(content) == "new" {
					cancel()
				}
			})
			if ctx.Err() != context.Canceled {
				t.Error("the change went unnoticed")
			}
		})
	}
}

func TestChangesCountOnceSettled(t *testing.T) {
	sized := func(size int64) []File { return []File{{Path: "a", stamp: stamp{size: size}}} }
	files, known, now := tracker{}, sized(1), time.Now()
	for i, step := range []struct {
		after time.Duration
		files []File
		want  []string
	}{
		{0, nil, nil},
		{writeSettle, nil, nil},
		{writeSettle, sized(2), nil},
		{writeSettle, sized(3), nil},
		{writeSettle, sized(3), []string{"a"}},
		{time.Hour, sized(3), nil},
		{0, nil, nil},
		{removeSettle, nil, []string{"a"}},
		{time.Hour, nil, nil},
	} {
		now = now.Add(step.after)
		if got := files.update(byPath(known), byPath(step.files), now); !slices.Equal(got, step.want) {
			t.Errorf("step %d: got %v, want %v", i, got, step.want)
		}
		if step.want != nil {
			known = step.files
		}
	}
}
