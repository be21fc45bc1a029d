// Package version1 reads a store in format 1, which hashicorp/raft kept in a
// bbolt database and a folder of snapshots.
//
// Each node converts its own store. Entries keep their indexes and terms, and a
// store's id follows from its old one, so the converted logs agree as the old ones did.
package version1

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/crc64"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"

	"systole/agent/core/consensus"
	"systole/agent/core/ledger"
	"systole/internal/codec"
)

// Store is a converted store.
type Store struct {
	Cluster, Node string
	Image         consensus.Image
}

const (
	databaseFile   = "log.db"
	snapshotFolder = "snapshots"
	reserveFile    = "reserve"
	// boltMagic stands in a bbolt database at boltMagicAt.
	boltMagic, boltMagicAt = 0xED0CDAED, 16
)

// Holds reports whether a folder holds a store of this format.
func Holds(folder string) bool {
	file, err := os.Open(filepath.Join(folder, databaseFile))
	if err != nil {
		return false
	}
	defer file.Close()
	var magic [4]byte
	_, err = file.ReadAt(magic[:], boltMagicAt)
	return err == nil && binary.NativeEndian.Uint32(magic[:]) == boltMagic
}

// Tidy removes what a converted store no longer needs.
func Tidy(folder string) error {
	return errors.Join(os.RemoveAll(filepath.Join(folder, snapshotFolder)), os.RemoveAll(filepath.Join(folder, reserveFile)))
}

type identity struct {
	Cluster, Node, Store string
	Lineage              struct{ ID, Parent string }
	Rejoining, Shooting  bool
	// Applied is known to be committed. Pending are entries that were about to be appended.
	Applied uint64
	Pending []*entry
}

// The kinds of entry that have an effect.
const (
	kindCommand       = 0
	kindConfiguration = 5
)

type entry struct {
	Index, Term uint64
	Type        uint8
	Data        []byte
	// Extensions has an index that was known to be committed, and a checksum.
	Extensions []byte
}

func (e *entry) committed() (index uint64, intact bool) {
	if len(e.Extensions) != 12 {
		return 0, false
	}
	fields := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(slices.Clone(e.Extensions[:8]), e.Index), e.Term)
	sum := crc32.Update(crc32.ChecksumIEEE(append(fields, e.Type)), crc32.IEEETable, e.Data)
	return binary.BigEndian.Uint64(e.Extensions), sum == binary.BigEndian.Uint32(e.Extensions[8:])
}

type configuration struct{ Servers []server }

type server struct {
	// Suffrage is 0 for a voter. ID is the node's name, a slash and the store's name.
	Suffrage int
	ID       string
}

func (c configuration) servers() (servers []consensus.Server) {
	for _, s := range c.Servers {
		node, _, _ := strings.Cut(s.ID, "/")
		servers = append(servers, consensus.Server{Store: storeID(s.ID), Node: node, Votes: s.Suffrage == 0})
	}
	return servers
}

func storeID(old string) consensus.StoreID {
	sum := sha256.Sum256([]byte(old))
	return consensus.StoreID(1 + binary.BigEndian.Uint64(sum[:])>>1)
}

// decode reads a value behind the byte that gives its format.
func decode[T any](data []byte) (value T, err error) {
	if len(data) == 0 || data[0] != 1 {
		return value, errors.New("a value is not in format 1")
	}
	return codec.Unmarshal[T](data[1:])
}

// database is what log.db holds.
type database struct {
	identity identity
	term     uint64
	entries  []*entry
	// committed is the last index that is known to be.
	committed uint64
}

// Read converts the store in a folder, and changes nothing there.
func Read(folder string) (Store, error) {
	db, err := readDatabase(filepath.Join(folder, databaseFile))
	if err != nil {
		return Store{}, err
	}
	base, err := readSnapshot(filepath.Join(folder, snapshotFolder))
	if err != nil {
		return Store{}, err
	}
	id := db.identity
	self := storeID(id.Node + "/" + id.Store)
	image := consensus.Image{
		Identity: consensus.Identity{Store: self, Lineage: id.Lineage.ID, Rejoining: id.Rejoining, Shooting: id.Shooting},
		// Whoever had its vote in this term, nobody else gets it.
		HardState: consensus.HardState{Term: db.term, Vote: self},
		Marks:     []consensus.Mark{{Store: self, Run: uint64(time.Now().UnixNano()), Count: 1}},
	}
	if id.Lineage.Parent != "" {
		image.Identity.Ancestors = []string{id.Lineage.Parent}
	}
	image.Base, image.Entries, err = db.convert(base, self)
	image.HardState.Commit = image.Base.Index
	if image.Base.Index == 0 {
		image.Identity.Lineage, image.Identity.Ancestors = "", nil // it was about to get its first entries
	}
	return Store{Cluster: id.Cluster, Node: id.Node, Image: image}, err
}

func readDatabase(path string) (db database, err error) {
	// bbolt meets a bad page with a panic.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s cannot be read: %v", databaseFile, cause)
		}
	}()
	bolt, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return db, err
	}
	defer bolt.Close()
	err = bolt.View(func(tx *bbolt.Tx) (err error) {
		settings := tx.Bucket([]byte("conf"))
		if term := settings.Get([]byte("CurrentTerm")); term != nil {
			db.term = binary.BigEndian.Uint64(term)
		}
		if db.identity, err = decode[identity](settings.Get([]byte("Identity"))); err != nil {
			return err
		}
		db.committed = db.identity.Applied
		return tx.Bucket([]byte("logs")).ForEach(func(key, value []byte) error { return db.add(binary.BigEndian.Uint64(key), value) })
	})
	for _, pending := range db.identity.Pending {
		db.entries = append(slices.DeleteFunc(db.entries, func(e *entry) bool { return e.Index >= pending.Index }), pending)
		db.term = max(db.term, pending.Term)
	}
	return db, err
}

func (db *database) add(index uint64, value []byte) error {
	e, err := codec.Unmarshal[entry](value)
	committed, intact := e.committed()
	if err != nil || !intact || e.Index != index {
		return fmt.Errorf("entry %d of the log is not as it was written", index)
	}
	db.entries, db.committed = append(db.entries, &e), max(db.committed, committed)
	return nil
}

type snapshotMeta struct {
	ID            string
	Index, Term   uint64
	Configuration configuration
	CRC           []byte
}

// readSnapshot returns the latest snapshot, or an empty one.
func readSnapshot(folder string) (consensus.Snapshot, error) {
	snapshot := consensus.Snapshot{State: &ledger.State{}}
	names, _ := fs.Glob(os.DirFS(folder), "*[0-9]/meta.json")
	var latest snapshotMeta
	for _, name := range names {
		var meta snapshotMeta
		text, err := os.ReadFile(filepath.Join(folder, name))
		if err = cmp.Or(err, json.Unmarshal(text, &meta)); err != nil {
			return snapshot, fmt.Errorf("snapshot %s: %w", name, err)
		}
		if meta.Index >= latest.Index {
			latest = meta
		}
	}
	if latest.Index == 0 {
		return snapshot, nil
	}
	data, err := os.ReadFile(filepath.Join(folder, latest.ID, "state.bin"))
	if err != nil {
		return snapshot, err
	}
	if !slices.Equal(latest.CRC, binary.BigEndian.AppendUint64(nil, crc64.Checksum(data, crc64.MakeTable(crc64.ECMA)))) {
		return snapshot, fmt.Errorf("snapshot %s is not as it was written", latest.ID)
	}
	*snapshot.State, err = decode[ledger.State](data)
	snapshot.Index, snapshot.Term, snapshot.Membership.Servers = latest.Index, latest.Term, latest.Configuration.servers()
	return snapshot, err
}
