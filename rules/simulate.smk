rule simulate_scenes:
    output:
        out=directory(paths.scenes),
    wildcard_constraints:
        domain=plan.domain_pattern("scenes", is_given=False),
    params:
        **call(
            "simulate.render:simulate_scenes",
            count=lambda w: plan[w].scene_count(),
            shape=lambda w: plan[w].shape,
            seed=study.seed,
        ),
    log:
        f"{LOGS}/simulate_scenes/{{domain}}.log",
    threads: cpus("simulate_scenes")
    resources:
        **request("simulate_scenes"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule simulate_import:
    output:
        out=directory(paths.scenes),
    wildcard_constraints:
        domain=plan.domain_pattern("scenes", is_given=True),
    params:
        **call(
            "data.scenes:import_scenes",
            watch=lambda w: plan[w].scenes_digest,
            source=lambda w: plan[w].settings.scenes,
            count=lambda w: plan[w].settings.scene_count,
        ),
    log:
        f"{LOGS}/simulate_import/{{domain}}.log",
    threads: cpus("simulate_import")
    resources:
        **request("simulate_import"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule simulate_phantom:
    output:
        out=directory(paths.phantom),
    params:
        **call(
            "simulate.render:simulate_phantom",
            settings=lambda w: plan[w].settings.phantom,
            shape=lambda w: plan[w].shape,
            seed=study.seed,
        ),
    log:
        f"{LOGS}/simulate_phantom/{{domain}}.log",
    threads: cpus("simulate_phantom")
    resources:
        **request("simulate_phantom"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule simulate:
    input:
        expand(paths.scenes, domain=DOMAINS),
