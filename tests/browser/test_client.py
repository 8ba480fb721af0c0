import subprocess

from .chat import ROOT


def test_the_client_and_the_chatkit_adapter_work_in_node(api):
    frontend = ROOT / "frontend"
    build = [frontend / "node_modules/.bin/esbuild", "--bundle", "--platform=node", "--format=esm"]
    program = subprocess.run([*build, frontend / "test/real-server.ts"], check=True, stdout=subprocess.PIPE).stdout
    # It must also exit by itself: a released subscription leaves no timer or connection behind.
    node = ["node", "--input-type=module", "-", str(api.base_url), api.token]
    subprocess.run(node, input=program, check=True, timeout=120)
