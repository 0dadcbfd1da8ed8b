package history

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func installed(t *testing.T, versions int) History {
	h := History(filepath.Join(t.TempDir(), "opkit-backend-mine"))
	for i := range versions {
		staged := string(h) + ".new"
		if err := errors.Join(os.WriteFile(staged, fmt.Append(nil, i), 0o600), h.Install(staged)); err != nil {
			t.Fatal(err)
		}
	}
	return h
}

func TestRollbackGoesBackAsFarAsDepth(t *testing.T) {
	const versions = Depth + 3
	h := installed(t, versions)
	for back := 1; back <= Depth; back++ {
		sum, err := h.Rollback()
		if content, _ := os.ReadFile(string(h)); err != nil || string(content) != fmt.Sprint(versions-1-back) || !h.IsRestored(sum) {
			t.Fatalf("rollback %d gave version %s, restored %v: %v", back, content, h.IsRestored(sum), err)
		}
	}
	if _, err := h.Rollback(); !errors.Is(err, ErrEmpty) {
		t.Errorf("got %v; want ErrEmpty", err)
	}
}

func TestADamagedCopyIsNotRestored(t *testing.T) {
	h := installed(t, 2)
	versions, _ := h.versions()
	if err := os.Truncate(versions[0].Path, 0); err != nil {
		t.Fatal(err)
	}
	_, err := h.Rollback()
	if content, _ := os.ReadFile(string(h)); !strings.Contains(fmt.Sprint(err), "damaged") || string(content) != "1" {
		t.Errorf("the file has %q, and the error is %v", content, err)
	}
}
