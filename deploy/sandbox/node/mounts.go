package node

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/deploy/sandbox/process"
)

// mounts maps paths in a container to local ones.
type mounts map[string]string

// rewrite maps the path in "/path" or "name=/path" through its innermost mount.
func (m mounts) rewrite(arg string) string {
	name, value := "", arg
	if at := strings.Index(arg, "=/"); at >= 0 {
		name, value = arg[:at+1], arg[at+1:]
	}
	if !path.IsAbs(value) {
		return arg
	}
	value = path.Clean(value)
	for dir := value; dir != "/"; dir = path.Dir(dir) {
		if local, found := m[dir]; found {
			return name + local + value[len(dir):]
		}
	}
	return arg
}

// mount fills a folder under dir for each volume of the pod's first container.
func (n *Node) mount(pod *corev1.Pod, dir string) (mounts, error) {
	folders := map[string]string{}
	for _, volume := range pod.Spec.Volumes {
		folder, err := n.folder(pod.Namespace, volume, filepath.Join(dir, volume.Name))
		if err != nil {
			return nil, fmt.Errorf("volume %s: %w", volume.Name, err)
		}
		folders[volume.Name] = folder
	}
	mounted := mounts{}
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		mounted[path.Clean(mount.MountPath)] = filepath.Join(folders[mount.Name], mount.SubPath)
	}
	return mounted, nil
}

func (n *Node) folder(namespace string, volume corev1.Volume, dir string) (string, error) {
	var sources []corev1.VolumeProjection
	switch {
	case volume.PersistentVolumeClaim != nil:
		claim, found := n.claims.Get(namespace, volume.PersistentVolumeClaim.ClaimName)
		if !found || claim.Spec.VolumeName == "" {
			return "", fmt.Errorf("the claim %s is not bound", volume.PersistentVolumeClaim.ClaimName)
		}
		dir = n.VolumeDir(claim.Spec.VolumeName)
		return dir, os.MkdirAll(dir, 0o700)
	case volume.Secret != nil:
		sources = []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: volume.Secret.SecretName},
			Items:                volume.Secret.Items, Optional: volume.Secret.Optional,
		}}}
	case volume.ConfigMap != nil:
		sources = []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: volume.ConfigMap.LocalObjectReference,
			Items:                volume.ConfigMap.Items, Optional: volume.ConfigMap.Optional,
		}}}
	case volume.Projected != nil:
		sources = volume.Projected.Sources
	default:
		return dir, os.MkdirAll(dir, 0o700)
	}
	content := files{}
	for _, source := range sources {
		projected, err := n.project(namespace, source)
		if err != nil {
			return "", err
		}
		maps.Copy(content, projected)
	}
	return dir, content.publish(dir)
}

type files map[string][]byte

func (n *Node) project(namespace string, source corev1.VolumeProjection) (files, error) {
	switch {
	case source.Secret != nil:
		if secret, found := n.secrets.Get(namespace, source.Secret.Name); found {
			return files(secret.Data).pick(source.Secret.Items), nil
		}
		if !ptr.Deref(source.Secret.Optional, false) {
			return nil, fmt.Errorf("secret %q not found", source.Secret.Name)
		}
	case source.ConfigMap != nil:
		if configMap, found := n.configMaps.Get(namespace, source.ConfigMap.Name); found {
			content := files{}
			for key, value := range configMap.Data {
				content[key] = []byte(value)
			}
			return content.pick(source.ConfigMap.Items), nil
		}
		if !ptr.Deref(source.ConfigMap.Optional, false) {
			return nil, fmt.Errorf("configmap %q not found", source.ConfigMap.Name)
		}
	}
	return files{}, nil
}

func (f files) pick(items []corev1.KeyToPath) files {
	if len(items) == 0 {
		return f
	}
	picked := files{}
	for _, item := range items {
		if data, found := f[item.Key]; found {
			picked[item.Path] = data
		}
	}
	return picked
}

// publish changes all files at once, as a kubelet does: dir is a link to a
// folder that is named for its content.
func (f files) publish(dir string) error {
	content, err := json.Marshal(f)
	if err != nil {
		return err
	}
	version := fmt.Sprintf("%s.%.8x", dir, sha256.Sum256(content))
	if present, _ := os.Readlink(dir); present == version {
		return nil
	}
	if err := os.MkdirAll(version, 0o700); err != nil {
		return err
	}
	for name, data := range f {
		file := filepath.Join(version, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(file, data, 0o600); err != nil {
			return err
		}
	}
	return process.Symlink(version, dir)
}

func (n *Node) environment(pod *corev1.Pod, address netip.Addr) (map[string]string, error) {
	fields := map[string]string{
		"metadata.name": pod.Name, "metadata.namespace": pod.Namespace, "metadata.uid": string(pod.UID),
		"spec.nodeName": pod.Spec.NodeName, "status.podIP": address.String(),
	}
	env := map[string]string{}
	for _, variable := range pod.Spec.Containers[0].Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			env[variable.Name] = expand(variable.Value, env)
		case from.FieldRef != nil:
			env[variable.Name] = fields[from.FieldRef.FieldPath]
		case from.SecretKeyRef != nil:
			secret, found := n.secrets.Get(pod.Namespace, from.SecretKeyRef.Name)
			if !found {
				return nil, fmt.Errorf("secret %q not found", from.SecretKeyRef.Name)
			}
			env[variable.Name] = string(secret.Data[from.SecretKeyRef.Key])
		}
	}
	return env, nil
}

func expand(text string, env map[string]string) string {
	for name, value := range env {
		text = strings.ReplaceAll(text, "$("+name+")", value)
	}
	return text
}
