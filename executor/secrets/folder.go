package secrets

import (
	"cmp"
	"crypto/md5"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"systole/internal/api"
	"systole/internal/durable"
	"systole/internal/paths"
)

// Folder holds a node's secrets. Each has up to three files in its resource's folder:
//
//	NAME            the value, and a newline
//	NAME.sign       the MD5 sum of the value, in hexadecimal, as Pacemaker has it
//	.NAME.version   "1 VERSION held" or "1 VERSION removed"; the 1 is the format's own version
type Folder string

const (
	checksumSuffix = ".sign"
	versionSuffix  = ".version"
	versionFormat  = "1 %d %s\n"
)

// In returns the folder under a node's root.
func In(root paths.Root) Folder {
	return Folder(filepath.Join(string(root), "var/lib/pacemaker/lrm/secrets"))
}

// Local returns this node's folder.
func Local() Folder { return In(paths.FromEnvironment()) }

// CheckNames refuses a resource or a parameter whose name cannot be that of a secret's file.
func CheckNames(secret api.Secret) error {
	for _, name := range []string{secret.Resource, secret.Name} {
		if name == "" || name[0] == '.' || strings.ContainsAny(name, "/\x00") {
			return fmt.Errorf("%q cannot name a secret's file", name)
		}
	}
	if strings.HasSuffix(secret.Name, checksumSuffix) {
		return fmt.Errorf("%q cannot name a secret's file", secret.Name)
	}
	return nil
}

func (f Folder) path(resource, name string) string { return filepath.Join(string(f), resource, name) }

func (f Folder) versionPath(resource, name string) string {
	return f.path(resource, "."+name+versionSuffix)
}

func checksum(value string) string { return fmt.Sprintf("%x", md5.Sum([]byte(value))) }

// files keeps a reader in this process from pairing one value with the checksum of the next.
var files sync.RWMutex

// Read returns a secret's value. It fails if that does not match its checksum.
func (f Folder) Read(resource, name string) (string, error) {
	if err := CheckNames(api.Secret{Resource: resource, Name: name}); err != nil {
		return "", err
	}
	files.RLock()
	defer files.RUnlock()
	path := f.path(resource, name)
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	value := strings.TrimRight(string(content), " \t\r\n")
	if sum, err := os.ReadFile(path + checksumSuffix); err == nil && strings.TrimSpace(string(sum)) != checksum(value) {
		return "", fmt.Errorf("%s does not match the checksum beside it", path)
	}
	return value, nil
}

// Held returns a secret, or the record of its removal. It returns false if the node has neither, or a damaged value.
func (f Folder) Held(resource, name string) (api.Secret, bool) {
	secret, state := api.Secret{Resource: resource, Name: name}, ""
	// The version is read first and written last, so it is never later than the value.
	content, _ := os.ReadFile(f.versionPath(resource, name))
	_, _ = fmt.Sscanf(string(content), versionFormat, &secret.Version, &state) // Without the file, the version is 0.
	var err error
	secret.Value, err = f.Read(resource, name)
	return secret, err == nil && secret.Value != "" || errors.Is(err, fs.ErrNotExist) && state == "removed"
}

// List returns what [Folder.Held] does for every secret.
func (f Folder) List() (held []api.Secret, err error) {
	resources, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, resource := range resources {
		held = append(held, f.Of(resource.Name())...)
	}
	return held, err
}

// Of is [Folder.List] for one resource.
func (f Folder) Of(resource string) (held []api.Secret) {
	entries, _ := os.ReadDir(f.path(resource, ""))
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") && strings.HasSuffix(name, versionSuffix) {
			name = strings.TrimSuffix(name[1:], versionSuffix)
		}
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if secret, ok := f.Held(resource, name); ok {
			held = append(held, secret)
		}
	}
	return held
}

// updating lets one update at a time compare versions and write.
var updating sync.Mutex

// Update writes those of the secrets that the node lacks, or has in an earlier version.
func (f Folder) Update(offered ...api.Secret) (err error) {
	updating.Lock()
	defer updating.Unlock()
	for _, secret := range offered {
		if own, held := f.Held(secret.Resource, secret.Name); !held || own.Version < secret.Version {
			err = errors.Join(err, f.Write(secret))
		}
	}
	return err
}

// Write stores a secret durably, or removes one that has no value.
func (f Folder) Write(secret api.Secret) error {
	if err := CheckNames(secret); err != nil {
		return err
	}
	files.Lock()
	defer files.Unlock()
	path, state := f.path(secret.Resource, secret.Name), "held"
	// Only the secrets' own folders are private: Pacemaker's user must be able to enter those above.
	err := errors.Join(os.MkdirAll(filepath.Dir(string(f)), 0o755), os.MkdirAll(filepath.Dir(path), 0o700))
	// A value without a checksum is used as it is, so a write that is cut short leaves the old value or the new.
	if err := cmp.Or(err, removeIfThere(path+checksumSuffix)); err != nil {
		return err
	}
	if secret.Value == "" {
		state, err = "removed", removeIfThere(path)
	} else if err = durable.WriteFile(path, []byte(secret.Value+"\n"), 0o600); err == nil {
		err = durable.WriteFile(path+checksumSuffix, []byte(checksum(secret.Value)+"\n"), 0o600)
	}
	if err != nil {
		return err
	}
	return durable.WriteFile(f.versionPath(secret.Resource, secret.Name),
		fmt.Appendf(nil, versionFormat, secret.Version, state), 0o600)
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
