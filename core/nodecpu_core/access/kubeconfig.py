"""Access through kubeconfig files, as the `kubernetes` package reads them."""

from kubernetes.client.configuration import Configuration
from kubernetes.config import ConfigException
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger
from yaml import YAMLError

from nodecpu_core.access.api_access import AccessError, ApiAccess
from nodecpu_core.access.proxies import proxy_for


class NoKubeconfigError(AccessError):
    pass


class KubeconfigContext:
    """One context of the merged `files`, which are listed as in KUBECONFIG. Nothing is ever written back to them."""

    def __init__(self, files: str, name: str | None = None) -> None:
        # With a proxy given, even an empty one, only a proxy-url replaces it, and the environment is left to us.
        configuration = Configuration(proxy="")
        try:
            merged = KubeConfigMerger(files).config
            if merged is None:
                raise NoKubeconfigError("there is no such file")
            loader = KubeConfigLoader(merged, active_context=name, config_base_path=None)
            loader.load_and_set(configuration)
            proxy = proxy_for(configuration.host, configuration.proxy)
        except (ConfigException, OSError, YAMLError, TypeError, ValueError) as error:
            raise AccessError(" ".join(str(error).split())) from None

        def login_headers() -> dict[str, str]:
            try:
                return {scheme["key"]: scheme["value"].strip() for scheme in configuration.auth_settings().values()}
            except ConfigException as error:
                raise AccessError(f"cannot renew the token in {files}: {error}") from None

        self.namespace: str | None = loader.current_context["context"].get("namespace")
        self.access = ApiAccess(
            server=configuration.host,
            login_headers=login_headers,
            proxy=proxy,
            ca_file=configuration.ssl_ca_cert,
            certificate_file=configuration.cert_file,
            key_file=configuration.key_file,
            tls_server_name=configuration.tls_server_name,
            verify_tls=configuration.verify_ssl,
        )
