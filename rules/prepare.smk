rule prepare_frames:
    input:
        lambda w: plan[w].rendered,
    output:
        out=directory(paths.frames),
    params:
        **frames_call(lambda w: plan[w].shape),
    log:
        f"{LOGS}/prepare_frames/{{domain}}.log",
    threads: cpus("prepare_frames")
    resources:
        **request("prepare_frames"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule prepare_labelled:
    input:
        lambda w: plan[w].rendered,
    output:
        out=directory(paths.labelled),
    params:
        **labelled_call(lambda w: plan[w].shape),
    log:
        f"{LOGS}/prepare_labelled/{{domain}}.log",
    threads: cpus("prepare_labelled")
    resources:
        **request("prepare_labelled"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule prepare_base:
    localrule: True
    output:
        out=directory(paths.base),
    params:
        **call(
            "diffusion.base:make_base",
            watch=lambda w: model_digest(study.base),
            name=study.base,
        ),
    log:
        f"{LOGS}/prepare_base.log",
    threads: cpus("prepare_base")
    priority: FIRST
    resources:
        **request("prepare_base"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule prepare:
    input:
        expand(paths.frames, domain=DOMAINS),
        expand(paths.labelled, domain=plan.labelled_domains),
