//go:build unix

package discover

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const maxLinks = 40

// trust decides who may have written a backend. Whoever could replace the running program gains nothing by replacing
// a backend, so the program's owner counts as this user does, and so do the folders on the way to the program.
type trust struct {
	program string
	owners  []uint32
}

func newTrust(program string) trust {
	t := trust{program: program, owners: []uint32{0, uint32(os.Geteuid())}}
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
		if refusal := t.checkStep(next, info, len(rest)); refusal != nil {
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
	switch {
	case depth > 1 && strings.HasPrefix(t.program, path+"/"):
		return nil
	case !slices.Contains(t.owners, stat.Uid):
		return &Refusal{
			Reason: fmt.Sprintf("%s belongs to another user (uid %d)", path, stat.Uid),
			Remedy: fmt.Sprintf("run: chown -h %d %s", os.Geteuid(), shellQuote(path)),
		}
	case mode&fs.ModeSymlink != 0:
		return nil
	case depth > 0 && mode&fs.ModeSticky != 0: // as in /tmp: others cannot replace what is ours
		return nil
	case mode&0o002 != 0, mode&0o020 != 0 && !isPrivateGroup(stat.Uid, stat.Gid):
		remedy := "run: chmod go-w " + shellQuote(path)
		if mode&fs.ModeSticky != 0 {
			remedy = "keep backends in a folder of their own"
		}
		return &Refusal{Reason: "other users can write " + path, Remedy: remedy}
	}
	return nil
}

// isPrivateGroup recognises the group that many systems make for each user, along with umask 002.
func isPrivateGroup(uid, gid uint32) bool {
	owner, err := user.LookupId(strconv.Itoa(int(uid)))
	if err != nil { // a container's user with no name
		return uid == gid
	}
	groups, _ := os.ReadFile("/etc/group")
	return owner.Gid == strconv.Itoa(int(gid)) && listsAlone(string(groups), owner.Username, owner.Gid)
}

// listsAlone reports whether a group file names the group after the user and gives it no other member.
func listsAlone(groups, username, gid string) bool {
	for line := range strings.Lines(groups) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) == 4 && fields[2] == gid {
			return fields[0] == username && (fields[3] == "" || fields[3] == username)
		}
	}
	return false
}
