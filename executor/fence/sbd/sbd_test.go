package sbd

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/cib/fencing"
	"systole/internal/paths"
	"systole/internal/testenv"
)

func run(t *testing.T, argv ...string) string {
	t.Helper()
	output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", argv, err, output)
	}
	return strings.Join(strings.Fields(string(output)), " ")
}

// loopDevice returns a blank disk with that sector size.
func loopDevice(t *testing.T, sectorSize int) string {
	t.Helper()
	testenv.NeedRoot(t)
	if _, err := os.Stat("/dev/loop-control"); err != nil {
		testenv.Lacks(t, "loop devices")
	}
	// In memory, since sbd syncs each of its sectors apart.
	folder, err := os.MkdirTemp("/dev/shm", "sbd")
	testenv.Must(t, err)
	defer os.RemoveAll(folder)
	image := filepath.Join(folder, "image")
	run(t, "truncate", "--size=20M", image)
	device := run(t, "losetup", "--find", "--show", fmt.Sprint("--sector-size=", sectorSize), image)
	t.Cleanup(func() { run(t, "losetup", "--detach", device) })
	return device
}

// Only sbd's commands that read and write a disk are run. None of them opens a watchdog.
func TestSbdAndSystoleReadEachOthersDisks(t *testing.T) {
	testenv.NeedProgram(t, "sbd", "sbd")
	long := strings.Repeat("x", 80)
	for _, sectorSize := range []int{512, 4096} {
		ours := loopDevice(t, sectorSize)
		testenv.Must(t, Create(ours, 4*time.Second, []string{"n1", "n2", long}))
		disk, err := Open(ours)
		testenv.Must(t, err)
		testenv.Must(t, disk.Send(1, Reset, "n1"))
		want := fmt.Sprintf("Header version : 2.1 UUID : %s Number of slots : 255 Sector size : %d Timeout (watchdog) : 4 "+
			"Timeout (allocate) : 2 Timeout (loop) : 1 Timeout (msgwait) : 8", disk.ID(), sectorSize)
		if got := run(t, "sbd", "-d", ours, "dump"); !strings.Contains(got, want) {
			t.Errorf("sbd reads the header as %s", got)
		}
		if got := run(t, "sbd", "-d", ours, "list"); got != "0 n1 clear 1 n2 reset n1 2 "+long[:maxName]+" clear" {
			t.Errorf("sbd reads the slots as %s", got)
		}
		testenv.Must(t, disk.Close())

		theirs := loopDevice(t, sectorSize)
		run(t, "sbd", "-d", theirs, "-1", "7", "-2", "0", "-4", "1", "create")
		run(t, "sbd", "-d", theirs, "allocate", "Alpha")
		run(t, "sbd", "-d", theirs, "-n", "beta", "message", "Alpha", "test")
		disk, err = Open(theirs)
		testenv.Must(t, err)
		if disk.Watchdog != 7*time.Second || disk.MessageWait != time.Second ||
			!strings.Contains(run(t, "sbd", "-d", theirs, "dump"), disk.ID()) {
			t.Errorf("the header is read as %+v", disk.Header)
		}
		old, errOld := disk.Allocate("ALPHA")
		added, errAdded := disk.Allocate("gamma")
		mark := fencing.Mark{Boot: 1 << 40, Incarnation: 1<<40 + 1, Until: time.Hour, Obeyed: true}
		testenv.Must(t, disk.SetMark(old, "Alpha", mark))
		slot, err := disk.Slot(old)
		if err != nil || errOld != nil || errAdded != nil || slot != (Slot{"Alpha", Test, "beta", mark}) || added != 1 {
			t.Errorf("got %+v and slot %d: %v, %v, %v", slot, added, err, errOld, errAdded)
		}
		if got := run(t, "sbd", "-d", theirs, "list"); got != "0 Alpha test beta 1 gamma clear" {
			t.Errorf("sbd reads the slots as %s", got)
		}
		testenv.Must(t, disk.Close())
	}
}

func TestADiskThatHoldsAnythingIsLeftAsItIs(t *testing.T) {
	for _, offset := range []int64{1080, 64 << 10, 20<<20 - 512} {
		device := loopDevice(t, 512)
		file, err := os.OpenFile(device, os.O_WRONLY|os.O_SYNC, 0)
		testenv.Must(t, err)
		_, err = file.WriteAt([]byte("label"), offset)
		testenv.Must(t, err)
		testenv.Must(t, file.Close())
		before, _ := os.ReadFile(device)
		err = Create(device, time.Second, nil)
		if after, _ := os.ReadFile(device); err == nil || !strings.Contains(err.Error(), fmt.Sprint("byte ", offset)) ||
			!bytes.Equal(before, after) {
			t.Errorf("with data at %d: %v", offset, err)
		}
	}
	if _, err := Open(os.DevNull); err == nil || !strings.Contains(err.Error(), "no block device") {
		t.Errorf("a character device gives %v", err)
	}
}

func TestSettingsAreReadAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		"## Type: string\n#SBD_DEVICE=\"/dev/x\"\nSBD_DEVICE=\"/dev/a;/dev/b\"\nSBD_OPTS=\n",
		"SBD_DEVICE='/dev/a; /dev/b;'  # two\r\nSBD_WATCHDOG_DEV=/dev/null\r\n",
		"\ufeffexport SBD_DEVICE=\"/dev/a;/dev/b\"",
	} {
		root := t.TempDir()
		testenv.Must(t, os.MkdirAll(root+"/etc/sysconfig", 0o755))
		testenv.Must(t, os.WriteFile(root+"/etc/sysconfig/sbd", []byte(text), 0o644))
		settings, err := ReadSettings(paths.Root(root))
		if err != nil || !slices.Equal(settings.Disks(), []string{"/dev/a", "/dev/b"}) || settings.Watchdog() != "" {
			t.Errorf("%q gives %v, %v", text, settings, err)
		}
	}
}

func FuzzHeader(f *testing.F) {
	sector := make([]byte, minSectorSize)
	Header{Slots: MaxSlots, SectorSize: minSectorSize, Watchdog: time.Second}.encode(sector)
	f.Add(sector)
	f.Fuzz(func(t *testing.T, sector []byte) {
		header, err := parseHeader(sector)
		if err != nil {
			return
		}
		again := make([]byte, header.SectorSize)
		header.encode(again)
		if reread, err := parseHeader(again); err != nil || reread != header || header.size() > 2<<20 {
			t.Errorf("%+v is read back as %+v, %v", header, reread, err)
		}
	})
}
