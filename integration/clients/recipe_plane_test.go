//go:build long

package clients

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/integration/lab"
	"systole/integration/recipe"
	"systole/internal/testenv"
)

func TestTheControlPlaneRecipe(t *testing.T) {
	for _, release := range []string{"bookworm", "trixie"} {
		t.Run(release, func(t *testing.T) { deployControlPlane(t, release).goThroughFaults() })
	}
}

// controlPlane is the recipe on three machines, with a fourth for its clients.
type controlPlane struct {
	*lab.Lab
	t         *testing.T
	recorders []*recorder
}

// through runs a step, and logs each recorder's outage.
func (p *controlPlane) through(step string, run func()) {
	for _, r := range p.recorders {
		inner := run
		run = func() { r.Through(step+", "+r.service, inner) }
	}
	run()
}

// inside runs a command in the container of a service on a node.
func inside(n *lab.Node, service string, argv ...string) lab.Result {
	container := strings.TrimSpace(n.Try("docker", "ps", "--quiet", "--filter", "name="+service).Stdout)
	return n.Try(append([]string{"docker", "exec", container}, argv...)...)
}

// awaitReplicas waits until each service runs on that many nodes. That takes several starts, one after another.
func (p *controlPlane) awaitReplicas(count int) {
	p.t.Helper()
	reached := func() bool {
		roles := map[string]int{}
		for _, bundle := range p.State().Inspect().Resources {
			for _, replica := range bundle.Replicas {
				if replica.Inner != nil && !replica.Inner.Failed && len(replica.Inner.Nodes) > 0 {
					roles[bundle.ID+" "+replica.Inner.Role.String()]++
				}
			}
		}
		return roles["galera-bundle Promoted"] == count && roles["rabbitmq-bundle Started"] == count &&
			roles["redis-bundle Promoted"] == 1 && roles["redis-bundle Unpromoted"] == count-1
	}
	for deadline := time.Now().Add(10 * time.Minute); !reached(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			p.t.Fatalf("the services do not run on %d nodes:\n%s", count, p.Leader().Try("systole", "status"))
		}
	}
	p.Settle()
	if failures := p.State().Inspect().Failures; len(failures) > 0 {
		p.t.Errorf("failures: %+v", failures)
	}
}

// expectThreeCopies asks the services themselves.
func (p *controlPlane) expectThreeCopies() {
	p.t.Helper()
	n := redisPrimary(p.t, p.Lab, "redis-bundle")
	mentions(p.t, inside(n, "galera", "mariadb", "-Nse", "show status like 'wsrep_cluster_size'").Stdout, "\t3\n")
	mentions(p.t, inside(n, "redis", "redis-cli", "-h", n.Address, "-a", planePassword, "info").Stdout, "connected_slaves:2")
	online := inside(n, "rabbitmq", "rabbitmqctl", "list_queues", "online").Stdout
	mentions(p.t, online, "rabbit@n1", "rabbit@n2", "rabbit@n3")
}

func redisPrimary(t *testing.T, l *lab.Lab, bundle string) *lab.Node {
	t.Helper()
	for _, replica := range l.State().Inspect().Resource(bundle).Replicas {
		if replica.Inner.Role == cib.RolePromoted {
			return l.Node(replica.Container.Nodes[0])
		}
	}
	t.Fatal("Redis has no primary")
	return nil
}

// worstToLose moves the address to the node of the Redis primary, and returns that node.
func (p *controlPlane) worstToLose() *lab.Node {
	n := redisPrimary(p.t, p.Lab, "redis-bundle")
	if !strings.Contains(n.Run("ip", "address"), lab.ServiceAddress) {
		p.through("a move of the address", func() {
			n.Systole("resource", "move", "control-address", n.Name, "--wait")
			n.Systole("resource", "clear", "control-address")
		})
	}
	return n
}

// apply runs in the background, since it may take longer than the lab lets a command.
func (p *controlPlane) apply(parameters ...string) {
	p.t.Helper()
	process := p.Node("n1").Spawn("apply", append([]string{
		"systole", "stack", "apply", "plane", "--template", recipe.Folder + "stack.yaml",
		"--environment", recipe.Folder + "environment.yaml",
		"--parameter", "nodes=n1,n2,n3", "--parameter", "address=" + lab.ServiceAddress,
	}, parameters...)...)
	for process.Runs() {
		time.Sleep(time.Second)
	}
	if code := process.Wait(); code != 0 {
		p.t.Fatalf("the stack was applied with exit code %d", code)
	}
}

// loadImage imports an archive into the controllers' Docker.
func loadImage(t *testing.T, l *lab.Lab, archive, name string) {
	testenv.Must(t, exec.Command("cp", "--reflink=auto", archive, filepath.Join(l.Folder, "image.tar")).Run())
	for _, n := range l.Controllers {
		n.StartDocker()
		n.Privileged("docker", "import", "/mnt/image.tar", name)
	}
}

// deployControlPlane follows the manual, and starts a recorder for each service.
func deployControlPlane(t *testing.T, release string) *controlPlane {
	image := lab.Image(t, "../../examples/control-plane/image", release)
	p := &controlPlane{t: t, Lab: lab.New(t, lab.Options{
		Controllers: 3, Others: []string{"shop"}, Machines: true, System: machineSystem(t, release),
	})}
	recipe.Copy(t, p.Lab, "control-plane")
	recipe.UseLabFence(t, p.Lab)
	loadImage(t, p.Lab, image, "localhost/control-plane:1")
	for _, n := range p.Controllers {
		n.StartAgent()
	}
	p.AwaitOnline(p.Controllers...)
	for _, n := range p.Controllers {
		n.RunInput(planePassword+"\n", recipe.Folder+"prepare", lab.ServiceAddress, "n1", "n2", "n3")
	}
	p.apply()
	p.awaitReplicas(3)
	if result := inside(p.Node("n1"), "galera", "mariadb", "-e", `create database shop;
		create table shop.orders (id integer primary key);
		grant all on shop.* to shop identified by '`+planePassword+`'`); result.Code != 0 {
		t.Fatal(result)
	}
	shop := p.Node("shop")
	p.recorders = []*recorder{
		startRecorder(t, "Galera", func() (store, error) { return openGalera(shop) }),
		startRecorder(t, "Redis", func() (store, error) { return openRedis(shop) }),
		startRecorder(t, "RabbitMQ", func() (store, error) { return openRabbit(shop) }),
	}
	return p
}

// machineSystem spares a second Debian 13 by taking the one that the migration needs. The lab removes Pacemaker's programs.
func machineSystem(t *testing.T, release string) string {
	if release == "trixie" {
		return lab.MachineSystem(t, release, "pacemaker", "pacemaker-cli-utils")
	}
	return lab.MachineSystem(t, release)
}

func (p *controlPlane) goThroughFaults() {
	p.expectThreeCopies()
	first := p.worstToLose()
	p.through("switchover", func() {
		first.Systole("node", "standby", first.Name)
		p.awaitReplicas(2)
	})
	first.Sh(`docker create --name base localhost/control-plane:1 true
		docker commit --change 'LABEL build=2' base localhost/control-plane:1; docker rm base`)
	p.through("end of the standby, with a new image of the same name", func() {
		first.Systole("node", "unstandby", first.Name)
		p.awaitReplicas(3)
	})
	if renewed := strings.Fields(first.Run("docker", "ps", "--quiet", "--filter", "label=build=2")); len(renewed) != 4 {
		p.t.Errorf("the containers of the new image are %v", renewed)
	}

	second := p.worstToLose()
	p.through("power loss", func() {
		second.PowerOff()
		p.awaitReplicas(2)
	})
	p.through("return", func() {
		second.PowerOn()
		second.StartAgent()
		p.awaitReplicas(3)
	})
	p.expectThreeCopies()

	const newImage = "localhost/control-plane:2"
	for _, n := range p.Controllers {
		n.Run("docker", "tag", "localhost/control-plane:1", newImage)
	}
	p.through("change of the image", func() {
		p.apply("--parameter", "image="+newImage)
		p.awaitReplicas(3)
	})
	for _, n := range p.Controllers {
		if images := n.Run("docker", "ps", "--format", "{{.Image}}"); images != strings.Repeat(newImage+"\n", 4) {
			p.t.Errorf("%s runs:\n%s", n, images)
		}
	}
	p.through("power loss of all nodes", func() {
		for _, step := range []func(*lab.Node){(*lab.Node).Freeze, (*lab.Node).PowerOff, (*lab.Node).PowerOn} {
			for _, n := range p.Controllers {
				step(n)
			}
		}
		for _, n := range p.Controllers {
			n.StartAgent()
		}
		p.awaitReplicas(3)
	})
	p.expectThreeCopies()

	for _, r := range p.recorders {
		r.checkNothingIsLost()
	}
	if fenced := p.Fenced(); !slices.Equal(fenced, []string{second.Name}) {
		p.t.Errorf("fenced: %v", fenced)
	}
}
