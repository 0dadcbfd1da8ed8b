//go:build unix

package discover

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/opkit/opkit/internal/format/printable"
)

const maxLinks = 40

// trust decides who may have written a backend. Whoever could replace the running program gains nothing by replacing
// a backend, so the program's owner counts as this user does, and so do the folders on the way to the program.
type trust struct {
	program string
	owners  []uint32
	folders []string // not examined
}

func newTrust(program string, folders []string) trust {
	t := trust{program: program, folders: folders, owners: []uint32{0, uint32(os.Geteuid())}}
	for _, path := range []string{program, "/"} { // in a user namespace, root's files show another owner
		if info, err := os.Stat(path); err == nil {
			t.owners = append(t.owners, info.Sys().(*syscall.Stat_t).Uid)
		}
	}
	return t
}

// check refuses an absolute path if another user could change what it leads to. It follows the path as the kernel
// does, one name at a time, because the folder that holds a link matters as much as the link's target.
func (t trust) check(path string) *Refusal {
	at, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		if rest = rest[1:]; next == at {
			continue
		}
		info, err := os.Lstat(next)
		if err != nil {
			return unreadable(err)
		}
		refusal := t.checkStep(next, info, len(rest))
		if refusal != nil && !t.isTrusted(strings.Join(append([]string{next}, rest...), "/")) && !isMountedReadOnly(next, info) {
			return refusal
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			at = next
			continue
		}
		target, err := os.Readlink(next)
		if links++; err != nil || links > maxLinks {
			return &Refusal{Reason: "the link " + next + " leads nowhere", Remedy: "repair the link"}
		}
		if rest = append(strings.Split(target, "/"), rest...); filepath.IsAbs(target) {
			at = "/"
		}
	}
	return nil
}

// checkStep judges one name on a path, which has depth more after it.
func (t trust) checkStep(path string, info fs.FileInfo, depth int) *Refusal {
	stat, mode := info.Sys().(*syscall.Stat_t), info.Mode()
	folder := path
	if !mode.IsDir() {
		folder = filepath.Dir(path)
	}
	refuse := func(reason, command string) *Refusal {
		return &Refusal{Reason: reason, Remedy: fmt.Sprintf("run: %s %s; or, if you trust all who can write there, add %s to %s or WithTrustedFolders",
			command, printable.ShellWord(path), printable.ShellWord(folder), EnvTrusted)}
	}
	switch {
	case depth > 1 && strings.HasPrefix(t.program, path+"/"):
		return nil
	case !slices.Contains(t.owners, stat.Uid):
		return refuse(fmt.Sprintf("%s belongs to another user (uid %d)", path, stat.Uid), fmt.Sprint("chown -h ", os.Geteuid()))
	case mode&fs.ModeSymlink != 0:
		return nil
	case mode.IsDir() && mode&fs.ModeSticky != 0: // as in /tmp: others cannot replace what is ours
		return nil
	case mode&0o002 != 0, mode&0o020 != 0 && !isPrivateGroup(stat.Uid, stat.Gid):
		return refuse("other users can write "+path, "chmod go-w")
	}
	return nil
}

// isTrusted reports whether a path, as it is spelt, leads into a trusted folder.
func (t trust) isTrusted(path string) bool {
	inside := func(folder string) bool { return strings.HasPrefix(path+"/", strings.TrimSuffix(folder, "/")+"/") }
	return slices.ContainsFunc(t.folders, func(folder string) bool {
		resolved, err := filepath.EvalSymlinks(folder) // each time, since links are swapped
		return inside(folder) || err == nil && inside(resolved)
	})
}

func isMountedReadOnly(path string, info fs.FileInfo) bool {
	if info.Mode()&fs.ModeSymlink != 0 {
		path = filepath.Dir(path)
	}
	var mount syscall.Statfs_t
	return syscall.Statfs(path, &mount) == nil && mount.Flags&readOnlyMount != 0
}

// isPrivateGroup recognises the group that many systems make for each user, along with umask 002.
func isPrivateGroup(uid, gid uint32) bool {
	owner, err := user.LookupId(strconv.Itoa(int(uid)))
	if err != nil { // a container's user with no name
		return uid == gid
	}
	groups, err := os.ReadFile("/etc/group")
	return (err == nil || errors.Is(err, fs.ErrNotExist)) && owner.Gid == strconv.Itoa(int(gid)) && hasOwnGroup(owner, string(groups))
}

// hasOwnGroup reports whether a group file names the user's primary group after the user and gives it no other member.
// A group that it lacks is a directory service's, whose members cannot be listed: that must have the user's number.
func hasOwnGroup(owner *user.User, groups string) bool {
	for line := range strings.Lines(groups) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) == 4 && fields[2] == owner.Gid {
			return fields[0] == owner.Username && (fields[3] == "" || fields[3] == owner.Username)
		}
	}
	return owner.Uid == owner.Gid
}
