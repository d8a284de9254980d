FRAMES = f"{WORK}/frames"
LABELLED = f"{WORK}/labelled"
BASE = f"{RESULTS}/work/base"


rule prepare_frames:
    input:
        lambda w: plan[w].rendered,
    output:
        out=directory(FRAMES),
    params:
        **call(
            "data.prepare:prepare_frames",
            watch=lambda w: plan[w].frames_digest,
            sources=lambda w: plan[w].frames,
            labelled=lambda w: plan[w].held_out_source,
            shape=lambda w: plan[w].shape,
            settings=study.prepare,
        ),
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
        out=directory(LABELLED),
    params:
        **call(
            "data.prepare:prepare_labelled",
            watch=lambda w: plan[w].labelled_digest,
            source=lambda w: plan[w].labelled,
            shape=lambda w: plan[w].shape,
            held_out_share=study.prepare.held_out_share,
        ),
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
        out=directory(BASE),
    params:
        **call(
            "diffusion.base:make_base",
            watch=lambda w: model_digest(study.base),
            name=study.base,
        ),
    log:
        f"{LOGS}/prepare_base.log",
    threads: cpus("prepare_base")
    resources:
        **request("prepare_base"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule prepare:
    input:
        expand(FRAMES, domain=DOMAINS),
        expand(LABELLED, domain=plan.labelled_domains),
