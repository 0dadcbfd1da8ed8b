//go:build unix

package discover

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestWhatOthersCanWriteIsRefused(t *testing.T) {
	for _, c := range []struct {
		path string
		mode os.FileMode
		want string
	}{
		{"top/bin/opkit-backend-a", 0o755, ""},
		{"top/bin/opkit-backend-a", 0o757, "chmod go-w"},
		{"top/bin", 0o777, "chmod go-w"},
		{"top/bin", 0o777 | os.ModeSticky, ""},
		{"top/bin/opkit-backend-a", 0o777 | os.ModeSticky, "chmod go-w"},
		{"top", 0o777, "other users can write"},
		{"top", 0o777 | os.ModeSticky, ""},
		{"hop's", 0o777, `/hop'\''s'`},
		{"store", 0o777, "/store"},
	} {
		dir := t.TempDir()
		write(t, dir+"/store/real", "#!/bin/sh\n")
		check(t, os.MkdirAll(dir+"/top/bin", 0o755))
		check(t, os.Mkdir(dir+"/hop's", 0o755))
		check(t, os.Symlink(dir+"/store/real", dir+"/hop's/link"))
		check(t, os.Symlink("../../hop's/link", dir+"/top/bin/opkit-backend-a"))
		check(t, os.Chmod(filepath.Join(dir, c.path), c.mode))
		finder := NewFinder()
		files, _ := finder.Scan(dir + "/top/bin")
		_, err := finder.Prepare(files[0], Policy{})
		wantRefusal(t, err, c.want)
	}
}

func TestOwnersAndGroups(t *testing.T) {
	const groups = "ann:x:1000:\nbob:x:1001:eve\nstaff:x:20:\n"
	for owner, want := range map[user.User]bool{
		{Username: "ann", Uid: "1000", Gid: "1000"}: true,
		{Username: "bob", Uid: "1001", Gid: "1001"}: false,
		{Username: "ann", Uid: "1000", Gid: "20"}:   false,
		{Username: "dir", Uid: "7000", Gid: "7000"}: true,
		{Username: "dir", Uid: "7000", Gid: "513"}:  false,
	} {
		if hasOwnGroup(&owner, groups) != want {
			t.Errorf("the group of %+v is private: %v", owner, !want)
		}
	}
	needRoot(t)
	path := write(t, t.TempDir()+"/b", "#!/bin/sh\n")
	check(t, os.Chmod(path, 0o775))
	for _, c := range []struct {
		uid, gid int
		want     string
	}{{0, 0, ""}, {0, 4321, "other users can write"}, {4321, 0, "chown -h 0"}} {
		check(t, os.Chown(path, c.uid, c.gid))
		_, err := prepare(t, path, Policy{})
		wantRefusal(t, err, c.want)
	}
}

func TestAStickyFolderServesOnlyOurFiles(t *testing.T) {
	needRoot(t)
	dir := t.TempDir()
	check(t, os.Chmod(dir, 0o777|os.ModeSticky))
	ours := write(t, dir+"/"+Prefix+"a", native("ours"))
	check(t, os.Chown(write(t, dir+"/"+Prefix+"b", native("theirs")), 4321, 4321))
	check(t, os.Symlink(ours, dir+"/"+Prefix+"c"))
	check(t, os.Lchown(dir+"/"+Prefix+"c", 4321, 4321))
	files, err := NewFinder().Scan(dir)
	if err != nil || len(files) != 3 || files[0].Refusal != nil || files[1].Refusal == nil || files[2].Refusal == nil {
		t.Errorf("got %+v, %v", files, err)
	}
	if program := mustPrepare(t, ours, Policy{Cache: dir}); strings.HasPrefix(program.Path, dir) {
		t.Errorf("a sticky folder serves as the cache: %s", program.Path)
	}
}

func TestTrustedFolders(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	for _, name := range []string{"open/volume/a", "open/volume/deep/a", "open/volume2/a", "elsewhere/a"} {
		check(t, os.Chmod(write(t, filepath.Join(dir, name), "#!/bin/sh\n"), 0o777))
	}
	for _, name := range []string{"open", "open/volume", "open/volume/deep", "elsewhere"} {
		check(t, os.Chmod(filepath.Join(dir, name), 0o777))
	}
	for link, target := range map[string]string{
		"alias": "open/volume", "open/volume/within": "deep/a", "open/volume/out": "../volume2/a", "elsewhere/in": dir + "/open/volume/a",
	} {
		check(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	for _, trusted := range []string{"/open/volume/", "/alias"} {
		t.Setenv(EnvTrusted, "/absent::"+dir+trusted)
		for name, want := range map[string]string{
			"open/volume/a": "", "open/volume/deep/a": "", "open/volume/within": "", "alias/a": "",
			"open/volume2/a":  "add " + dir + "/open to OPKIT_TRUSTED_FOLDERS or WithTrustedFolders",
			"open/volume/out": "other users can write " + dir + "/open ",
			"elsewhere/in":    "other users can write " + dir + "/elsewhere ",
		} {
			_, err := prepare(t, filepath.Join(dir, name), Policy{})
			wantRefusal(t, err, want)
		}
	}
}

func TestAReadOnlyMountIsAccepted(t *testing.T) {
	if path := os.Getenv("MOUNTED_BACKEND"); path != "" {
		mustPrepare(t, path, Policy{})
		return
	}
	dir := t.TempDir()
	path := write(t, dir+"/b", "#!/bin/sh\n")
	check(t, os.Chmod(dir, 0o777))
	_, err := prepare(t, path, Policy{})
	wantRefusal(t, err, "other users can write")

	const mount = `mount --bind "$0" "$0" && mount -o remount,bind,ro "$0"`
	if exec.Command("unshare", "-rm", "sh", "-c", mount, dir).Run() != nil {
		t.Skip("it needs a mount namespace")
	}
	again := exec.Command("unshare", "-rm", "sh", "-c", mount+` && exec $OPKIT_LAUNCHER "$@"`, dir, os.Args[0], "-test.run="+t.Name())
	again.Env = append(os.Environ(), "MOUNTED_BACKEND="+path)
	if out, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 || runtime.GOOS != "linux" {
		t.Skip("giving files away needs root on Linux")
	}
}
