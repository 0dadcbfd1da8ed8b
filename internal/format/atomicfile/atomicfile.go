// Package atomicfile writes a file whole or not at all.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const maxLinks = 40

// Write gives the file at path the contents that fill writes. If anything
// fails, what was at path stays as it was, and nothing else is left behind.
//
// Write follows symbolic links, keeps the permissions of an existing file, and
// refuses a read-only one. Pipes, devices and open descriptors such as
// /dev/stdout cannot be replaced, so it writes to them directly.
func Write(path string, fill func(io.Writer) error) error {
	target, err := followLinks(path)
	if err != nil {
		return err
	}
	descriptor, isDescriptor := descriptorOf(target)
	switch descriptor {
	case "1":
		return fill(os.Stdout)
	case "2":
		return fill(os.Stderr)
	}
	f, err := os.OpenFile(target, os.O_WRONLY|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) && !isDescriptor {
		return replace(target, nil, fill)
	} else if err != nil {
		return err
	}
	old, err := f.Stat()
	if err == nil && (isDescriptor || !old.Mode().IsRegular()) {
		return errors.Join(fill(f), f.Close())
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return replace(target, old, fill)
}

// Check reports what would keep Write from starting, and changes nothing.
func Check(path string) error {
	// Opening a pipe would wait for its reader, and closing it would end the reader's input.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil
	}
	started := errors.New("started")
	if err := Write(path, func(io.Writer) error { return started }); !errors.Is(err, started) {
		return err
	}
	return nil
}

// followLinks returns the file that path leads to, which need not exist. It
// stops at a descriptor, whose link may name a file that is gone.
func followLinks(path string) (string, error) {
	for range maxLinks {
		dir, name := filepath.Split(path)
		dir, err := filepath.EvalSymlinks(dir + ".")
		if e, ok := errors.AsType[*fs.PathError](err); ok {
			e.Op = "folder" // Clearer than "lstat".
		}
		if err != nil {
			return "", err
		}
		path = filepath.Join(dir, name)
		link, err := os.Readlink(path)
		if _, isDescriptor := descriptorOf(path); isDescriptor || err != nil {
			return path, nil
		}
		if path = link; !filepath.IsAbs(link) {
			path = dir + string(filepath.Separator) + link // Join would resolve ".." by spelling.
		}
	}
	return "", errors.New("too many levels of symbolic links")
}

// descriptorOf reports which of this process's descriptors path stands for.
func descriptorOf(path string) (string, bool) {
	for _, dir := range []string{"/dev/fd/", "/proc/" + strconv.Itoa(os.Getpid()) + "/fd/"} {
		if descriptor, ok := strings.CutPrefix(path, dir); ok {
			return descriptor, true
		}
	}
	return "", false
}

// replace fills a new file beside target and renames it. old is nil if there is
// no file to replace.
func replace(target string, old fs.FileInfo, fill func(io.Writer) error) (err error) {
	perm := fs.FileMode(0o666)
	if old != nil {
		perm = old.Mode().Perm()
	}
	temp := filepath.Join(filepath.Dir(target), ".opkit-"+rand.Text()+".tmp")
	defer func() {
		if err != nil {
			os.Remove(temp)
		}
		if e, ok := errors.AsType[*fs.PathError](err); ok && e.Path == temp {
			e.Path = target // The name that the user knows.
		}
	}()
	f, link := createUnnamed(temp, perm)
	if f == nil {
		if f, err = os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm); err != nil {
			return err
		}
	}
	err = fill(f)
	if err == nil && old != nil {
		// Some file systems have no owners or modes, and only root may give a file away.
		keepOwner(f, old)
		_ = f.Chmod(perm)
		err = f.Sync() // A power cut must not lose both versions.
	}
	if err == nil && link != nil {
		err = link()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(temp, target)
}
