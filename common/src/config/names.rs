//! Every option of Salt 3006 and 3008, and our own, by what becomes of it.
//!
//! The lists are plain text, which needs no work at start-up. A final `*` stands for any ending.

use super::Role;

pub(super) struct Names {
    both: &'static str,
    master: &'static str,
    minion: &'static str,
}

impl Names {
    pub fn of(&self, role: Role) -> impl Iterator<Item = &'static str> {
        let own = if role == Role::Master { self.master } else { self.minion };
        let more = match role {
            Role::Proxy if self.both == HONOURED.both => PROXY,
            Role::Relay if self.both == HONOURED.both => RELAY,
            _ => "",
        };
        self.both.split_ascii_whitespace().chain(own.split_ascii_whitespace()).chain(more.split_ascii_whitespace())
    }

    pub fn contains(&self, name: &str, role: Role) -> bool {
        self.of(role).any(|known| known.strip_suffix('*').map_or(known == name, |start| name.starts_with(start)))
    }
}

/// Read into the typed config, or by the function that they are for.
pub(super) const HONOURED: Names = Names {
    both: "accept_jobs allow_undefined cachedir clean_dynamic_modules color default_include default_top engines env_order
        environment ext_pillar ext_pillar_first extension_modules extmod_blacklist extmod_whitelist failhard
        file_cache_size file_ignore_glob file_ignore_regex file_roots fileserver_backend fileserver_followsymlinks
        fileserver_ignoresymlinks git_pillar_base git_pillar_branch git_pillar_env git_pillar_fallback
        git_pillar_includes git_pillar_password git_pillar_privkey git_pillar_root git_pillar_ssl_verify
        git_pillar_update_interval git_pillar_user gitfs_base gitfs_mountpoint gitfs_password gitfs_privkey
        gitfs_remotes gitfs_root gitfs_saltenv gitfs_saltenv_blacklist gitfs_saltenv_whitelist gitfs_ssl_verify
        gitfs_update_interval gitfs_user gpg_decrypt_must_succeed gpg_keydir hash_type include ipv6 jinja_env
        jinja_lstrip_blocks jinja_sls_env jinja_trim_blocks keysize link link_heartbeat link_port lock_saltenv log_dir
        log_file log_level log_level_logfile master_sign_key_name module_dirs module_python module_timeout output
        output_indent pidfile pillar_dirs pillar_includes_override_sls pillar_merge_lists pillar_roots
        pillar_safe_render_error pillar_source_merging_strategy pillarenv pki_dir publish_port reactor reactor_max_depth
        reactor_worker_hwm reactor_worker_threads renderer renderer_blacklist renderer_whitelist root_dir salt_fallback
        saltenv schedule sign_pub_messages sock_dir state_auto_order state_events
        state_output state_output_diff state_output_exclude
        state_output_profile state_output_terse state_top state_top_saltenv state_verbose syndic_finger syndic_link_port
        syndic_log_file syndic_master syndic_master_port syndic_pidfile syndic_user top_file_merging_strategy transport
        log_fmt_console log_fmt_logfile metrics_listen syndic_metrics_listen
        link_proxy link_proxy_password link_proxy_username syndic_listen user utils_dirs vault zmq_filtering",
    master: "api_logfile api_pidfile audit auth.ldap.* auth.oidc.* auth.pam.* external_auth netapi_enable_clients
        api_metrics_listen
        permissive_acl publisher_acl publisher_acl_blacklist rest_cherrypy sharedsecret sudo_acl token_expire
        token_expire_user_override token_file
        auto_accept autoreject_file autosign_file autosign_timeout classic_minions cli_summary
        dark dial_relays dial_syndics handshake_rate minion_key_rotation
        ignore_host_keys no_host_keys roster roster_defaults roster_file ssh_agent_dir ssh_config_file ssh_grains
        ssh_identities_only ssh_list_nodegroups ssh_max_procs ssh_minion_opts ssh_options ssh_passwd ssh_port ssh_priv
        ssh_priv_passwd ssh_remote_port_forwards ssh_sudo ssh_sudo_user ssh_timeout ssh_user ssh_wipe
        spool_size store store_address store_ca_file store_lease store_password_file
        drop_messages_signature_fail event_return event_return_blacklist event_return_whitelist event_sinks file_recv
        file_recv_max_size gather_job_timeout id
        interface keep_jobs keep_jobs_seconds master_pubkey_signature
        master_sign_pubkey master_use_pubkey_signature max_minions max_open_files max_pending_keys mine_get
        minimum_auth_version minion_event_rate nodegroups order_masters peer peer_run permissive_pki_access
        pillar_from_above proxy_pools publish_session publish_signing_algorithm rawfile_json.filename
        require_minion_sign_messages ret_port rotate_aes_key runner_dirs show_jid show_timeout syndic_event_blacklist
        syndic_event_whitelist syndic_wait syndics timeout unique_jid worker_threads",
    minion: "always_verify_signature append_domain append_minionid_config_dirs autoload_dynamic_modules beacons
        beacons_before_connect beacons_dirs ca_bundle cert loop_interval
        cmd_blacklist_glob cmd_whitelist_glob disable_modules disabled_requisites docker-registries docker.url enable_fqdns_grains
        enable_gpu_grains enable_legacy_startup_events encryption_algorithm file_client grains grains_deep_merge
        grains_dirs grains_refresh_every hosts.file http_connect_timeout http_max_body http_request_timeout id
        iptables.save_filters link_metered master_failback master_failback_interval master_shuffle random_master
        master master_finger master_port master_type mine_enabled mine_functions mine_interval
        minion_id_caching minion_id_lowercase minion_id_remove_domain minion_sign_messages mysql.charset mysql.db
        mysql.default_file mysql.host mysql.pass mysql.port mysql.unix_socket mysql.user no_proxy pillarenv_from_saltenv
        postgres.bins_dir postgres.host postgres.maintenance_db postgres.pass postgres.port postgres.timeout
        postgres.user providers proxy_dirs proxy_host proxy_password proxy_port proxy_username recon_default recon_max
        recon_randomize rejected_retry signing_algorithm source_address state_max_parallel state_queue states_dirs
        scheduler_before_connect sls_list startup_states top_file
        systemd.scope test verify_master_pubkey_sign verify_ssl whitelist_modules",
};

/// Honoured in the proxy file, beside a minion's options.
const PROXY: &str =
    "metaproxy profile_dirs proxy proxy_always_alive proxy_keep_alive proxy_keep_alive_interval proxy_max_opening";

/// All that the relay file has.
pub(super) const RELAY: &str =
    "cachedir default_include include interface ipv6 keysize link_port log_dir log_file log_fmt_console log_fmt_logfile
    log_level log_level_logfile master_finger metrics_listen pidfile pki_dir relay_max_links relay_max_links_per_address
    root_dir sock_dir user";

/// They tune Python, ZeroMQ or polling, or ask for what is always done.
pub(super) const NEEDLESS: Names = Names {
    both: "cache_sreqs conf_file cython_enable disable_aes_with_tls file_buffer_size fileserver_list_cache_time
        git_pillar_global_lock git_pillar_provider git_pillar_pubkey gitfs_global_lock gitfs_provider gitfs_pubkey
        ipc_mode ipc_write_buffer optimization_order reactor_niceness reactor_refresh_interval
        roots_update_interval salt_cp_chunk_size sock_pool_size syndic_retries tcp_keepalive* verify_env zmq_*",
    master: "auth_mode con_cache enable_fqdns_grains enforce_mine_cache event_publisher_niceness event_return_niceness
        event_return_queue event_return_queue_max_seconds key_cache loop_interval maintenance_* master_async_mworker
        master_mworker_max_inflight memcache_* minion_sign_messages mworker_* ping_on_rotate pub_hwm pub_server_*
        publish_drain_timeout publish_timeout req_server_niceness request_server_* serial signing_algorithm
        syndic_event_forward_timeout syndic_failover syndic_forward_all_events syndic_jid_forward_cache_hwm tcp_master_* worker_pools*",
    minion: "acceptance_wait_time* auth_retries auth_safemode auth_timeout auth_tries file_recv file_recv_max_size
        grains_cache* master_alive_interval master_tries master_uri_format minion_jid_queue_hwm modules_max_memory
        multiprocessing ping_interval random_reauth_delay request_channel_* resolve_dns_fallback restart_on_error
        retry_dns* return_retry_* tcp_authentication_retries tcp_pub_port tcp_pull_port tcp_reconnect_backoff",
};

/// To ignore one of these would allow what it forbids, so any but its permissive value is an error.
pub(super) const RESTRICTING: Names =
    Names { both: "fips_mode gitfs_disable_saltenv_mapping ssl", master: "eauth_acl_module key_pass", minion: "" };

/// As [`RESTRICTING`], for a node that runs functions.
pub(super) const FUNCTION_LIMITS: Names =
    Names { both: "", master: "", minion: "grains_blacklist module_executors sudo_user whitelist_state_modules" };

/// They restrict a feature that does not exist here, so nothing gets past them. Whoever adds the feature must honour
/// them or move them to [`RESTRICTING`].
pub(super) const DORMANT: Names = Names {
    both: "decrypt_pillar_renderers on_demand_ext_pillar",
    master: "allow_minion_key_revoke hgfs_saltenv_blacklist hgfs_saltenv_whitelist minionfs_blacklist
        minionfs_whitelist svnfs_saltenv_blacklist svnfs_saltenv_whitelist",
    minion: "disable_returners",
};

/// Features that do not exist here. The options among them that bear on access only grant it.
pub(super) const UNSUPPORTED: Names = Names {
    both:
        "azurefs_update_interval cache cluster_* decrypt_pillar* discovery enable_lspci event_match_type ext_job_cache
        features fileserver_* git_pillar_* gitfs_* gpg_* hgfs_* http_* keys.cache_driver local log_datefmt* log_fmt_*
        log_granular_levels log_rotate_* master_tops_first max_event_size metrics minionfs_* open_mode output_file
        outputter_dirs pillar.cache_driver pillar_cache* pillar_mask_output pillar_opts pillar_raise_on_missing
        range_server s3fs_update_interval ssh_* state_aggregate state_compress_ids
        state_output_pct state_tabular svnfs_* thorium* tracing transport_opts use_os_truststore winrepo_*",
    master: "archive_jobs auth_events auth_events_autosign_grains
        auth_events_pend_autosign_grains autosign_grains_dir bootstrap_delay client_acl_verify detect_remote_minions
        django_auth_* dummy_pub eauth_tokens* enable_gpu_grains enable_ssh_minions ext_processes
        file_client job_cache job_cache_store_endtime keep_acl_in_token key_logfile master_id master_job_cache
        master_roots master_stats* master_tops min_extra_mods minion_data_cache minion_data_cache_events netapi_*
        pass_dir pass_gnupghome pass_strict_fetch pass_variable_prefix pillar_version presence_events
        preserve_minion_cache queue_dirs regen_thin remote_minions_port rest_timeout
        rest_tornado rest_wsgi runner_returns search signing_key_pass
        sqlite_queue_dir state_max_parallel syndic_mode syndic_sock_dir test thin_*",
    minion: "add_proxymodule_to_opts autosign_grains autosign_timeout backup_mode
        cache_jobs cmd_safe enable_zip_modules global_state_conditions grains_refresh_pre_exec id_function
        metaproxy mine_return_job minion_memory_headroom
        minion_memory_max minion_restart_command multifunc_ordered pass_to_ext_pillars password permissive_pki_access
        pillar process_count_max proxy proxy_* pub_ret random_startup_delay render_dirs
        resource_pillar_key return returner_dirs saltpip_* snapper_*
        source_interface_name source_publish_port source_ret_port start_event_grains unique_jid
        update_restart_services update_url use_master_when_local use_superseded username",
};
