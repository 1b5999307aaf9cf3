# The two instance profiles that ray-cluster.yaml names; its first lines give the command.
# Ray's default role would open every bucket to the head, and could not hand the workers a role of their own.
AWSTemplateFormatVersion: "2010-09-09"
Description: What the head and the workers of a dail cluster may do

Parameters:
  Bucket:
    Type: String

Resources:
  UseTheStore:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Roles: [{ Ref: HeadRole }, { Ref: WorkerRole }]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:ListBucket, s3:GetObject, s3:PutObject, s3:DeleteObject, s3:AbortMultipartUpload]
            Resource: [{ Fn::Sub: "arn:aws:s3:::${Bucket}" }, { Fn::Sub: "arn:aws:s3:::${Bucket}/*" }]

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: dail-worker
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Principal: { Service: ec2.amazonaws.com }, Action: sts:AssumeRole }]

  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: dail-head
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Principal: { Service: ec2.amazonaws.com }, Action: sts:AssumeRole }]

  Autoscale:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Roles: [{ Ref: HeadRole }]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ec2:Describe*, ec2:RunInstances, ec2:CreateTags, ec2:TerminateInstances]
            Resource: "*"
          - Effect: Allow
            Action: iam:PassRole
            Resource: { Fn::GetAtt: [WorkerRole, Arn] }
          - Effect: Allow # for the image's id
            Action: ssm:GetParameters
            Resource: arn:aws:ssm:*::parameter/aws/service/deeplearning/*
          - Effect: Allow # for an account's first spot instance
            Action: iam:CreateServiceLinkedRole
            Resource: arn:aws:iam::*:role/aws-service-role/spot.amazonaws.com/*

  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: { InstanceProfileName: dail-worker, Roles: [{ Ref: WorkerRole }] }

  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: { InstanceProfileName: dail-head, Roles: [{ Ref: HeadRole }] }
